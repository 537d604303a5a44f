//! The functions and operators that the demo runs. A differential test compares each with MySQL, and fails
//! if one has no case.

use super::types::Type;

/// MySQL's operator precedence, lowest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Lowest,
    Or,
    Xor,
    And,
    Comparison,
    Predicate,
    BitOr,
    BitAnd,
    Shift,
    Sum,
    Product,
    BitXor,
    Postfix,
}

/// Each operator with its precedence, and the SQLite operator or emulation function that evaluates it.
pub(super) const INFIX_OPERATORS: &[(&str, Precedence, &str)] = &[
    ("OR", Precedence::Or, "OR"),
    ("||", Precedence::Or, "OR"),
    ("XOR", Precedence::Xor, ""),
    ("AND", Precedence::And, "AND"),
    ("&&", Precedence::And, "AND"),
    ("=", Precedence::Comparison, "="),
    ("<=>", Precedence::Comparison, "IS NOT DISTINCT FROM "),
    ("<>", Precedence::Comparison, "<>"),
    ("!=", Precedence::Comparison, "!="),
    ("<", Precedence::Comparison, "<"),
    ("<=", Precedence::Comparison, "<="),
    (">", Precedence::Comparison, ">"),
    (">=", Precedence::Comparison, ">="),
    ("IS", Precedence::Comparison, ""),
    ("IN", Precedence::Predicate, ""),
    ("BETWEEN", Precedence::Predicate, ""),
    ("LIKE", Precedence::Predicate, "like"),
    ("REGEXP", Precedence::Predicate, "regexp_like"),
    ("RLIKE", Precedence::Predicate, "regexp_like"),
    ("|", Precedence::BitOr, "bit_or"),
    ("&", Precedence::BitAnd, "bit_and"),
    ("<<", Precedence::Shift, "shift_left"),
    (">>", Precedence::Shift, "shift_right"),
    ("+", Precedence::Sum, "add"),
    ("-", Precedence::Sum, "subtract"),
    ("*", Precedence::Product, "multiply"),
    ("/", Precedence::Product, "divide"),
    ("DIV", Precedence::Product, "div"),
    ("%", Precedence::Product, "mod"),
    ("MOD", Precedence::Product, "mod"),
    ("^", Precedence::BitXor, "bit_xor"),
    ("COLLATE", Precedence::Postfix, ""),
    ("->", Precedence::Postfix, "json_extract"),
    ("->>", Precedence::Postfix, "json_extract"),
];

const PREFIX_OPERATORS: [&str; 6] = ["NOT", "!", "BINARY", "EXISTS", "CASE", "INTERVAL"];

/// How a call is translated, and how the type of its result is inferred.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// An emulation function with a fixed result type. Text is case-sensitive if an argument is.
    Emulated(Type),
    /// SQLite's function of the same name, with a fixed result type.
    Native(Type),
    /// The given SQLite function, which returns one of its `m` arguments.
    Choice(&'static str),
    /// The given SQLite function, which returns the greatest or the least of its values.
    Extremum(&'static str),
    /// The result has the type of `a operation b`, for the first and the last argument.
    Arithmetic(&'static str),
    /// `ROUND` and `TRUNCATE`: the second argument is the scale of the result.
    Rounding,
    /// `FLOOR` and `CEIL`.
    Integral,
    Sum,
    Average,
    NullIf,
    Field,
    TimestampAdd,
    /// The arguments have a syntax of their own.
    Cast,
    Trim,
    DateShift,
    GroupConcat,
    InsertedValue,
}

/// The space-separated names of a function, its parameters, and its rule. The first name is the emulation's.
///
/// The parameters are `required|optional|repeated`, with one type code for each:
///
/// | Code | The argument is |
/// |---|---|
/// | `s` | converted to text |
/// | `c` | converted to text, and must be case-insensitive |
/// | `b` | converted to text, unless it is binary |
/// | `h` | converted to an integer if it is a number |
/// | `n`, `i`, `f` | converted to a number of its own kind, an integer, a `DOUBLE` |
/// | `d`, `t` | a date or a time, or text |
/// | `j`, `v` | converted to a JSON document, a JSON value |
/// | `m` | converted to the common type of all `m` arguments |
/// | `u` | the name of a time unit |
/// | `a` | unchanged |
pub(super) type Function = (&'static str, &'static str, Rule);

const TEXT: Rule = Rule::Emulated(Type::Text);
const INTEGER: Rule = Rule::Emulated(Type::Integer);
const DOUBLE: Rule = Rule::Emulated(Type::Double);
const DATE: Rule = Rule::Emulated(Type::Date);
const DATE_TIME: Rule = Rule::Emulated(Type::DateTime);
const TIME: Rule = Rule::Emulated(Type::Time);
const JSON: Rule = Rule::Emulated(Type::Json);

pub(super) const SCALAR_FUNCTIONS: &[Function] = &[
    // Strings.
    ("CONCAT", "s||s", TEXT),
    ("CONCAT_WS", "ss||s", TEXT),
    ("LOWER LCASE", "s", TEXT),
    ("UPPER UCASE", "s", TEXT),
    ("LENGTH OCTET_LENGTH", "b", INTEGER),
    ("CHAR_LENGTH CHARACTER_LENGTH", "s", INTEGER),
    ("LEFT", "si", TEXT),
    ("RIGHT", "si", TEXT),
    ("SUBSTRING SUBSTR MID", "si|i", TEXT),
    ("SUBSTRING_INDEX", "ssi", TEXT),
    ("LOCATE POSITION", "cc|i", INTEGER),
    ("INSTR", "cc", INTEGER),
    ("FIND_IN_SET", "cc", INTEGER),
    ("STRCMP", "cc", INTEGER),
    ("FIELD", "aa||a", Rule::Field),
    ("ELT", "is||s", TEXT),
    ("REPLACE", "sss", TEXT),
    ("REPEAT", "si", TEXT),
    ("REVERSE", "s", TEXT),
    ("SPACE", "i", TEXT),
    ("LPAD", "sis", TEXT),
    ("RPAD", "sis", TEXT),
    ("TRIM", "", Rule::Trim),
    ("LTRIM", "s", TEXT),
    ("RTRIM", "s", TEXT),
    ("ASCII", "b", INTEGER),
    ("HEX", "h", TEXT),
    ("UNHEX", "s", Rule::Emulated(Type::Binary)),
    ("MD5", "b", TEXT),
    ("FORMAT", "ni", TEXT),
    ("REGEXP_LIKE", "cc", INTEGER),
    ("REGEXP_REPLACE", "ccc", TEXT),
    ("REGEXP_SUBSTR", "cc", TEXT),
    // Numbers.
    ("ABS", "n", Rule::Arithmetic("add")),
    ("MOD", "nn", Rule::Arithmetic("mod")),
    ("SIGN", "f", INTEGER),
    ("ROUND", "n|i", Rule::Rounding),
    ("TRUNCATE", "ni", Rule::Rounding),
    ("FLOOR", "n", Rule::Integral),
    ("CEIL CEILING", "n", Rule::Integral),
    ("POW POWER", "ff", DOUBLE),
    ("SQRT", "f", DOUBLE),
    ("EXP", "f", DOUBLE),
    ("LN LOG", "f", DOUBLE),
    ("LOG10", "f", DOUBLE),
    ("RAND", "", DOUBLE),
    // Dates.
    ("NOW SYSDATE CURRENT_TIMESTAMP UTC_TIMESTAMP", "", DATE_TIME),
    ("CURDATE CURRENT_DATE UTC_DATE", "", DATE),
    ("CURTIME CURRENT_TIME", "", TIME),
    ("DATE", "d", DATE),
    ("TIME", "t", TIME),
    ("TIMESTAMP", "d", DATE_TIME),
    ("YEAR", "d", INTEGER),
    ("QUARTER", "d", INTEGER),
    ("MONTH", "d", INTEGER),
    ("DAY DAYOFMONTH", "d", INTEGER),
    ("HOUR", "t", INTEGER),
    ("MINUTE", "t", INTEGER),
    ("SECOND", "t", INTEGER),
    ("DAYOFWEEK", "d", INTEGER),
    ("WEEKDAY", "d", INTEGER),
    ("DAYOFYEAR", "d", INTEGER),
    ("WEEK", "d|i", INTEGER),
    ("WEEKOFYEAR", "d", INTEGER),
    ("YEARWEEK", "d|i", INTEGER),
    ("DAYNAME", "d", TEXT),
    ("MONTHNAME", "d", TEXT),
    ("LAST_DAY", "d", DATE),
    ("EXTRACT", "ud", INTEGER),
    ("DATEDIFF", "dd", INTEGER),
    ("TIMESTAMPDIFF", "udd", INTEGER),
    ("TIMESTAMPADD", "uaa", Rule::TimestampAdd),
    ("DATE_ADD ADDDATE", "", Rule::DateShift),
    ("DATE_SUB SUBDATE", "", Rule::DateShift),
    ("DATE_FORMAT", "ds", TEXT),
    ("UNIX_TIMESTAMP", "|d", INTEGER),
    ("FROM_UNIXTIME", "a", DATE_TIME),
    // Conditions and conversions.
    ("IF", "amm", Rule::Choice("iif")),
    ("IFNULL", "mm", Rule::Choice("ifnull")),
    ("COALESCE", "mm||m", Rule::Choice("coalesce")),
    ("NULLIF", "aa", Rule::NullIf),
    ("ISNULL", "a", INTEGER),
    ("GREATEST", "aa||a", Rule::Extremum("max")),
    ("LEAST", "aa||a", Rule::Extremum("min")),
    ("ANY_VALUE", "m", Rule::Choice("")),
    ("CAST CONVERT", "", Rule::Cast),
    // JSON.
    ("JSON_EXTRACT", "js", JSON),
    ("JSON_UNQUOTE", "s", Rule::Emulated(Type::CaseSensitiveText)),
    ("JSON_OBJECT", "||sv", JSON),
    ("JSON_ARRAY", "||v", JSON),
    ("JSON_VALID", "a", INTEGER),
    ("JSON_LENGTH", "j|s", INTEGER),
    ("JSON_KEYS", "j|s", JSON),
    ("JSON_CONTAINS", "jj|s", INTEGER),
    ("JSON_SET", "jsv||sv", JSON),
    ("JSON_REMOVE", "js||s", JSON),
    // The session.
    ("LAST_INSERT_ID", "|i", Rule::Native(Type::Integer)),
    ("SLEEP", "f", Rule::Native(Type::Integer)),
    ("VALUES", "", Rule::InsertedValue),
];

/// The functions that accept `DISTINCT` or `OVER`.
pub(super) const AGGREGATE_FUNCTIONS: &[Function] = &[
    ("COUNT", "a", Rule::Native(Type::Integer)),
    ("SUM", "n", Rule::Sum),
    ("AVG", "n", Rule::Average),
    ("MIN", "a", Rule::Extremum("min")),
    ("MAX", "a", Rule::Extremum("max")),
    ("GROUP_CONCAT", "", Rule::GroupConcat),
    ("JSON_ARRAYAGG", "v", JSON),
    ("JSON_OBJECTAGG", "sv", JSON),
    ("ROW_NUMBER", "", Rule::Native(Type::Integer)),
    ("RANK", "", Rule::Native(Type::Integer)),
    ("DENSE_RANK", "", Rule::Native(Type::Integer)),
    ("NTILE", "i", Rule::Native(Type::Integer)),
    ("PERCENT_RANK", "", Rule::Native(Type::Double)),
    ("CUME_DIST", "", Rule::Native(Type::Double)),
    ("LAG", "m|im", Rule::Choice("lag")),
    ("LEAD", "m|im", Rule::Choice("lead")),
    ("FIRST_VALUE", "m", Rule::Choice("first_value")),
    ("LAST_VALUE", "m", Rule::Choice("last_value")),
    ("NTH_VALUE", "mi", Rule::Choice("nth_value")),
];

/// Yields the name of each function that the demo runs.
pub fn iter_allowed_functions() -> impl Iterator<Item = &'static str> {
    SCALAR_FUNCTIONS.iter().chain(AGGREGATE_FUNCTIONS).flat_map(|(names, ..)| names.split(' '))
}

/// Yields each operator that the demo runs.
pub fn iter_allowed_operators() -> impl Iterator<Item = &'static str> {
    INFIX_OPERATORS.iter().map(|(operator, ..)| *operator).chain(PREFIX_OPERATORS)
}
