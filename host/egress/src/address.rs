//! Which addresses may be dialled.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

/// Whose word an origin is taken on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Public addresses alone.
    Public,
    /// Public addresses, and the ranges that the operator opened to everyone.
    Tenant,
    /// Private addresses too.
    Operator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "its address is not public ({0}), and the operator has not opened it with TOOLBAY_EGRESS_ALLOW"
    )]
    NotPublic(&'static str),
    #[error("that is toolbay's own listener")]
    OwnListener,
}

#[derive(Debug, Clone)]
pub struct AddressPolicy {
    pub allowed: Vec<IpNet>,
    pub listener: SocketAddr,
}

impl AddressPolicy {
    pub fn check(
        &self,
        address: IpAddr,
        on_listener_port: bool,
        reach: Reach,
    ) -> Result<(), Refusal> {
        let address = address.to_canonical();
        if on_listener_port && self.listens_on(address) {
            return Err(Refusal::OwnListener);
        }
        let Some(purpose) = special_use(address) else {
            return Ok(());
        };
        let is_opened = self.allowed.iter().any(|range| range.contains(&address));
        match reach {
            Reach::Public => Err(Refusal::NotPublic(purpose)),
            Reach::Tenant if !is_opened => Err(Refusal::NotPublic(purpose)),
            Reach::Tenant | Reach::Operator => Ok(()),
        }
    }

    fn listens_on(&self, address: IpAddr) -> bool {
        let own = self.listener.ip().to_canonical();
        // Only an address of this machine can be bound. Binding sends nothing.
        let is_local = || address.is_loopback() || UdpSocket::bind((address, 0)).is_ok();
        address == own || address.is_unspecified() || (own.is_unspecified() && is_local())
    }
}

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// IANA's special-purpose ranges, and one public address that is a cloud's own control channel.
const SPECIAL_V4: [(Ipv4Net, &str); 16] = [
    (v4(0, 0, 0, 8), "unspecified"),
    (v4(10, 0, 0, 8), "private"),
    (v4(100, 64, 0, 10), "carrier-grade NAT"),
    (v4(127, 0, 0, 8), "loopback"),
    (
        Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
        "cloud platform",
    ),
    (v4(169, 254, 0, 16), "link-local"),
    (v4(172, 16, 0, 12), "private"),
    (v4(192, 0, 0, 24), "reserved"),
    (v4(192, 0, 2, 24), "documentation"),
    (v4(192, 88, 99, 24), "reserved"),
    (v4(192, 168, 0, 16), "private"),
    (v4(198, 18, 0, 15), "benchmarking"),
    (v4(198, 51, 100, 24), "documentation"),
    (v4(203, 0, 113, 24), "documentation"),
    (v4(224, 0, 0, 4), "multicast"),
    (v4(240, 0, 0, 4), "reserved"),
];

const SPECIAL_V6: [(Ipv6Net, &str); 7] = [
    (Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128), "loopback"),
    (v6(0x2001, 0, 23), "reserved"),
    (v6(0x2001, 0xdb8, 32), "documentation"),
    (v6(0x3fff, 0, 20), "documentation"),
    (v6(0xfc00, 0, 7), "private"),
    (v6(0xfe80, 0, 10), "link-local"),
    (v6(0xff00, 0, 8), "multicast"),
];

const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);
const SIX_TO_FOUR: Ipv6Net = v6(0x2002, 0, 16);
const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);

/// What an address is for, unless it is public. One that wraps an IPv4 address is judged as that.
fn special_use(address: IpAddr) -> Option<&'static str> {
    let wrapped = |bits: u128| special_use(Ipv4Addr::from_bits(bits as u32).into());
    match address {
        IpAddr::V4(address) => SPECIAL_V4
            .iter()
            .find(|(range, _)| range.contains(&address))
            .map(|(_, name)| *name),
        IpAddr::V6(address) if NAT64.contains(&address) => wrapped(address.to_bits()),
        IpAddr::V6(address) if SIX_TO_FOUR.contains(&address) => wrapped(address.to_bits() >> 80),
        IpAddr::V6(address) => {
            let named = SPECIAL_V6
                .iter()
                .find(|(range, _)| range.contains(&address))
                .map(|(_, name)| *name);
            match named {
                None if !GLOBAL_UNICAST.contains(&address) => Some("reserved"),
                named => named,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn policy(allowed: &[&str], listener: &str) -> AddressPolicy {
        AddressPolicy {
            allowed: allowed.iter().map(|range| range.parse().unwrap()).collect(),
            listener: listener.parse().unwrap(),
        }
    }

    fn check_on_port_of(listener: &str, address: &str) -> Result<(), Refusal> {
        policy(&["0.0.0.0/0"], listener).check(address.parse().unwrap(), true, Reach::Operator)
    }

    #[test]
    fn a_tenant_reaches_only_public_addresses() {
        let closed = policy(&[], "127.0.0.1:7700");
        for (addresses, refusal) in [
            (
                "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101::",
                None,
            ),
            (
                "127.0.0.1 127.255.0.9 ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
                Some("loopback"),
            ),
            (
                "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fd00:ec2::254 2002:a00:1::1",
                Some("private"),
            ),
            (
                "169.254.169.254 fe80::1 ::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe",
                Some("link-local"),
            ),
            ("100.64.0.0 100.100.100.200", Some("carrier-grade NAT")),
            ("0.0.0.0 0.1.2.3", Some("unspecified")),
            ("224.0.0.1 ff02::1", Some("multicast")),
            (
                "255.255.255.255 192.0.0.192 :: ::7f00:1 2001::1 64:ff9b:1::1 fec0::1 ::ffff:0:a00:1",
                Some("reserved"),
            ),
        ] {
            for address in addresses.split(' ') {
                let checked = closed.check(address.parse().unwrap(), false, Reach::Tenant);
                assert_eq!(checked.err(), refusal.map(Refusal::NotPublic), "{address}");
            }
        }
    }

    #[test]
    fn an_opened_range_opens_nothing_else() {
        let check = |address: &str, reach| {
            policy(&["10.1.0.0/16"], "127.0.0.1:7700").check(address.parse().unwrap(), false, reach)
        };
        assert_eq!(check("10.1.2.3", Reach::Tenant), Ok(()));
        assert_eq!(check("::ffff:10.1.2.3", Reach::Tenant), Ok(()));
        assert_eq!(
            check("10.2.0.1", Reach::Tenant),
            Err(Refusal::NotPublic("private"))
        );
        assert_eq!(check("10.2.0.1", Reach::Operator), Ok(()));
    }

    #[test]
    fn an_opened_range_is_still_not_public() {
        let check = |address: &str| {
            policy(&["10.1.0.0/16"], "127.0.0.1:7700").check(
                address.parse().unwrap(),
                false,
                Reach::Public,
            )
        };
        assert_eq!(check("10.1.2.3"), Err(Refusal::NotPublic("private")));
        assert_eq!(check("1.1.1.1"), Ok(()));
    }

    #[test]
    fn the_own_listener_is_refused_to_everyone() {
        for address in ["127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0"] {
            let checked = check_on_port_of("127.0.0.1:7700", address);
            assert_eq!(checked, Err(Refusal::OwnListener), "{address}");
        }
    }

    #[test]
    fn the_listeners_port_is_open_on_another_address() {
        assert_eq!(check_on_port_of("127.0.0.1:7700", "127.0.0.2"), Ok(()));
    }

    #[test]
    fn a_listener_on_every_address_is_refused_on_each_local_one() {
        let refused = Err(Refusal::OwnListener);
        assert_eq!(check_on_port_of("0.0.0.0:7700", "127.0.0.2"), refused);
        assert_eq!(check_on_port_of("[::]:7700", "::1"), refused);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4096, ..crate::seeded() })]

        #[test]
        fn wrapping_an_address_in_ipv6_changes_nothing(bits: u32, rest: u64) {
            let closed = policy(&[], "127.0.0.1:7700");
            let check = |address: IpAddr| closed.check(address, false, Reach::Tenant);
            let plain = Ipv4Addr::from_bits(bits);
            let nat64 = Ipv6Addr::from_bits(NAT64.addr().to_bits() | u128::from(bits));
            let site = SIX_TO_FOUR.addr().to_bits() | u128::from(bits) << 80;
            let six_to_four = Ipv6Addr::from_bits(site | u128::from(rest));
            for wrapped in [plain.to_ipv6_mapped(), nat64, six_to_four] {
                prop_assert_eq!(check(wrapped.into()), check(plain.into()));
            }
        }
    }
}
