//! The products: each line of `range.txt` in five pack sizes or colours.
//!
//! Each paragraph of that file is a category: `topic N | brand N | supplier N | usage`, then lines of
//! `name | origin | price of the smallest pack in cents | description`.

use indexmap::IndexSet;
use melbis_store_db::{Cell, Db, cells};
use melbis_wire::Refusal;

use super::{RowBatch, format_money};

const TEAWARE_TOPIC_ID: usize = 8;
/// The weight in grams, and the price as a percentage of the smallest pack's price.
const PACKS: [(usize, usize); 5] = [(50, 100), (100, 190), (250, 440), (500, 820), (1000, 1500)];
const COLOURS: [&str; 5] = ["white", "celadon", "cobalt", "rust", "black"];
const ORIGIN_INFO_ID: usize = 2;
const WEIGHT_INFO_ID: usize = 3;
const USAGE_INFO_ID: usize = 4;

/// A product. The public members are those that order lines copy.
pub struct Product {
    pub id: usize,
    pub name: String,
    cents: usize,
    topic: usize,
    brand: usize,
    supplier: usize,
    usage: &'static str,
    origin: &'static str,
    intro: &'static str,
    variant: usize,
}

impl Product {
    pub fn format_code(&self) -> String {
        format!("P-{:04}", self.id)
    }

    pub fn format_price(&self) -> String {
        format_money(self.cents)
    }

    pub fn format_cost(&self) -> String {
        format_money(self.cents * 6 / 10)
    }

    fn get_family_id(&self) -> usize {
        self.id.div_ceil(PACKS.len())
    }
}

/// Returns all 300 products, with ids from 1.
pub fn build_products() -> Vec<Product> {
    let mut products = Vec::new();
    for paragraph in include_str!("range.txt").split("\n\n") {
        let mut lines = paragraph.lines().map(split_fields);
        let [topic, brand, supplier, usage] = lines.next().expect("a category has a header line");
        let (topic, brand, supplier) = (parse_number(topic), parse_number(brand), parse_number(supplier));
        for [name, origin, cents, intro] in lines {
            for (variant, (grams, percent)) in PACKS.into_iter().enumerate() {
                let (name, cents) = match topic {
                    TEAWARE_TOPIC_ID => (format!("{name}, {}", COLOURS[variant]), parse_number(cents)),
                    _ => (format!("{name}, {grams} g"), parse_number(cents) * percent / 1000 * 10),
                };
                let id = products.len() + 1;
                products.push(Product {
                    id,
                    name,
                    cents,
                    topic,
                    brand,
                    supplier,
                    usage,
                    origin,
                    intro,
                    variant,
                });
            }
        }
    }
    products
}

fn split_fields(line: &str) -> [&str; 4] {
    line.split(" | ").collect::<Vec<_>>().try_into().expect("a line of range.txt has four fields")
}

fn parse_number(field: &str) -> usize {
    field.trim_start_matches(|c: char| !c.is_ascii_digit()).parse().expect("the field ends with a number")
}

/// Inserts the products, their category assignments and their attributes.
pub fn insert_products(db: &Db, products: &[Product]) -> Result<(), Refusal> {
    let mut product_rows = RowBatch::new(
        "store",
        "id name code_shop intro brand_id provider_id price pprice how clann clann_root",
    );
    let mut category_rows = RowBatch::new("topic_store", "id topic_id store_id pos");
    for product in products {
        let Product { id, ref name, topic, brand, supplier, intro, variant, .. } = *product;
        let (code, price, cost, family_id) =
            (product.format_code(), product.format_price(), product.format_cost(), product.get_family_id());
        let stock_quantity = id * 37 % 61;
        product_rows.push_row(cells![
            id,
            name.as_str(),
            code,
            intro,
            brand,
            supplier,
            price,
            cost,
            stock_quantity,
            family_id,
            variant == 0
        ]);
        // Sorted by variant, so that adjacent products on a page are from different families.
        category_rows.push_row(cells![id, topic, id, variant * 10 + (family_id - 1) % 10 + 1]);
    }
    [product_rows, category_rows]
        .into_iter()
        .chain(build_attribute_rows(products))
        .try_for_each(|rows| rows.insert_into(db))
}

fn build_attribute_rows(products: &[Product]) -> [RowBatch; 2] {
    let mut origins = IndexSet::new();
    let mut values = RowBatch::new("store_info", "store_id info_id value_id value_dec value_txt");
    for &Product { id, topic, origin, usage, variant, .. } in products {
        values.push_row(cells![id, ORIGIN_INFO_ID, origins.insert_full(origin).0 + 1, 0, ""]);
        if topic != TEAWARE_TOPIC_ID {
            values.push_row(cells![id, WEIGHT_INFO_ID, Cell::Null, PACKS[variant].0, ""]);
        }
        values.push_row(cells![id, USAGE_INFO_ID, Cell::Null, 0, usage]);
    }
    let mut choices = RowBatch::new("info_value", "id pos info_id name");
    for (origin, id) in origins.into_iter().zip(1..) {
        choices.push_row(cells![id, id, ORIGIN_INFO_ID, origin]);
    }
    [choices, values]
}
