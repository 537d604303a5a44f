use std::net::{IpAddr, Ipv4Addr};

/// The IP allowlist for staff: exact addresses, or masks such as `10.*.0-127.*`.
#[derive(Clone, Debug)]
pub struct IpList(Vec<String>);

impl IpList {
    pub(super) fn parse(list: &str) -> Self {
        let items = list.split(|character: char| character.is_whitespace() || matches!(character, ',' | ';'));
        Self(items.filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    /// An empty list allows every address.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A malformed item matches no address.
    pub fn allows_address(&self, address: IpAddr) -> bool {
        let address = address.to_canonical();
        self.is_empty()
            || self.0.iter().any(|item| match address {
                _ if item == "*" || item.parse() == Ok(address) => true,
                IpAddr::V4(address) => matches_mask(item, address),
                IpAddr::V6(_) => false,
            })
    }
}

fn matches_mask(mask: &str, address: Ipv4Addr) -> bool {
    let octet_patterns: Vec<&str> = mask.split('.').collect();
    let covers_all_octets =
        octet_patterns.len() == 4 || (octet_patterns.len() < 4 && octet_patterns.last() == Some(&"*"));
    covers_all_octets
        && octet_patterns.iter().zip(address.octets()).all(|(&pattern, octet)| {
            let (low, high) = pattern.split_once('-').unwrap_or((pattern, pattern));
            pattern == "*"
                || matches!((low.parse(), high.parse()), (Ok(low), Ok(high)) if (low..=high).contains(&octet))
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_matches_addresses_masks_and_ranges() {
        let list = IpList::parse("192.0.2.7, 10.*.0-127.*,172.16.* , 2001:db8::1, 198.51, junk");
        let is_allowed = |address: &str| list.allows_address(address.parse().unwrap());
        for allowed in ["192.0.2.7", "::ffff:192.0.2.7", "10.9.127.3", "172.16.4.4", "2001:db8:0::1"] {
            assert!(is_allowed(allowed), "{allowed}");
        }
        for denied in ["192.0.2.70", "10.9.128.3", "198.51.100.1", "2001:db8::2"] {
            assert!(!is_allowed(denied), "{denied}");
        }
        assert!(IpList::parse(" ").allows_address("192.0.2.1".parse().unwrap()));
    }
}
