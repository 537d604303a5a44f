//! Lookup in the kernel's table of TCP connections.

use std::net::{IpAddr, SocketAddr};

/// Returns the local address of the open connection from `peer`.
pub(super) fn find_local_address(peer: SocketAddr) -> Option<SocketAddr> {
    let mut tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(std::fs::read_to_string);
    tables.find_map(|table| find_in_table(&table, peer))
}

fn find_in_table(table: &str, peer: SocketAddr) -> Option<SocketAddr> {
    table.lines().find_map(|line| {
        let mut fields = line.split_whitespace();
        let (local, remote) = (fields.nth(1)?, fields.next()?);
        // A closed connection remains in the table with inode 0, and its remote port may have been reused.
        let is_open = fields.nth(6)? != "0";
        (is_open && parse_socket_address(remote)? == peer).then(|| parse_socket_address(local))?
    })
}

/// Parses hex `address:port`, where `address` consists of 32-bit integers in native byte order.
fn parse_socket_address(field: &str) -> Option<SocketAddr> {
    let (address, port) = field.split_once(':')?;
    let raw_bytes = hex::decode(address).ok()?;
    let bytes = Vec::from_iter(
        raw_bytes.as_chunks().0.iter().flat_map(|chunk| u32::from_be_bytes(*chunk).to_ne_bytes()),
    );
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(ipv4_octets) => IpAddr::from(ipv4_octets),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some(SocketAddr::new(address.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn local_address_is_taken_from_open_connection_of_peer() {
        let table = "\
            sl local_address rem_address st tx_queue:rx_queue tr:when retrnsmt uid timeout inode
            0: 030012AC:1F90 040012AC:9C40 06 0:0 03:0 0 0 0 0
            1: 0000000000000000FFFF0000030012AC:0050 0000000000000000FFFF0000040012AC:9C40 01 0:0 00:0 0 33 0 71";
        assert_eq!(find_in_table(table, "172.18.0.4:40000".parse().unwrap()), "172.18.0.3:80".parse().ok());
        assert_eq!(find_in_table(table, "172.18.0.4:40001".parse().unwrap()), None);
    }
}
