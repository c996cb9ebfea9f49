//! What a tool costs. No amount is ever a float.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result, excerpt};

const MAX_WHOLE_DIGITS: usize = 12;
const MAX_PLACES: usize = 18;

/// A positive decimal, as it was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Amount(String);

impl Amount {
    /// With more, the largest amount would not fit in 128 bits.
    pub const MAX_DECIMALS: u8 = 24;

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('.').unwrap_or((&self.0, "0"))
    }

    /// In the smallest units of an asset. `None` when that would take rounding.
    pub fn atomic(&self, decimals: u8) -> Option<u128> {
        let (whole, fraction) = self.parts();
        let width = usize::from(decimals);
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > width {
            return None;
        }
        format!("{whole}{fraction:0<width$}").parse().ok()
    }
}

impl TryFrom<String> for Amount {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let amount = Self(text);
        let is_digits = |part: &str, most| {
            (1..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
        };
        let (whole, fraction) = amount.parts();
        if !is_digits(whole, MAX_WHOLE_DIGITS) || !is_digits(fraction, MAX_PLACES) {
            return Err(Code::InvalidRequest.because(format!(
                "{:?} is not an amount: write one like \"0.0025\", with at most {MAX_WHOLE_DIGITS} digits and {MAX_PLACES} places",
                excerpt(&amount.0, 40)
            )));
        }
        if amount.atomic(Self::MAX_DECIMALS) == Some(0) {
            return Err(Code::InvalidRequest
                .because("an amount must be above 0: to make a tool free, delete its price"));
        }
        Ok(amount)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Currency {
    #[default]
    #[serde(rename = "USD", alias = "usd")]
    Usd,
}

/// When the money moves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Settle {
    #[default]
    Upfront,
    OnSuccess,
}

/// Stored as JSON.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub amount: Amount,
    #[serde(default)]
    pub currency: Currency,
    pub recipient: String,
    #[serde(default)]
    pub settle: Settle,
}

/// A price as a list of tools shows it.
#[derive(Serialize, JsonSchema)]
pub struct ToolPrice<'a> {
    amount: &'a Amount,
    currency: Currency,
    recipient: &'a str,
}

impl Price {
    pub fn as_listed(&self) -> ToolPrice<'_> {
        ToolPrice {
            amount: &self.amount,
            currency: self.currency,
            recipient: &self.recipient,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn atomic(text: &str, decimals: u8) -> Option<u128> {
        Amount::try_from(text.to_owned())
            .expect("it is an amount")
            .atomic(decimals)
    }

    #[test]
    fn only_a_plain_positive_decimal_is_an_amount() {
        for text in [
            "",
            "0",
            "0.000",
            "-1",
            "+1",
            "1e3",
            ".5",
            "5.",
            "1,5",
            " 1",
            "1.2.3",
            "٣",
            "0.0000000000000000001",
        ] {
            assert!(Amount::try_from(text.to_owned()).is_err(), "{text:?}");
        }
    }

    #[test]
    fn nothing_is_rounded() {
        assert_eq!(atomic("0.0025", 6), Some(2500));
        assert_eq!(atomic("0.0000001", 6), None);
        assert_eq!(atomic("7.000", 0), Some(7));
        assert!(atomic("999999999999.999999999999999999", Amount::MAX_DECIMALS).is_some());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn units_written_as_a_decimal_come_back(units in 1..1_000_000_000_000u128, decimals in 1..=18u8) {
            let one = 10u128.pow(decimals.into());
            let width = usize::from(decimals);
            let text = format!("{}.{:0width$}", units / one, units % one);
            prop_assert_eq!(atomic(&text, decimals), Some(units));
            prop_assert_eq!(atomic(&text, decimals - 1), (units % 10 == 0).then_some(units / 10));
        }
    }
}
