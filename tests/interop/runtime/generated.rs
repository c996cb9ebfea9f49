//! Seeded, random expressions.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

/// Hindi and Vietnamese are left out for their revised words, which `intl.txt` lists.
const LOCALES: &str = "en-US en-GB en-CA en-AU en-IN de-DE de-CH fr-FR fr-CA es-ES es-MX it pt-BR pt-PT nl sv-SE \
    da nb fi pl cs ru uk tr el he id ja-JP ko zh-CN zh-TW";
const ZONES: &str = "UTC America/New_York America/Los_Angeles America/Sao_Paulo Europe/London Europe/Berlin \
    Asia/Kolkata Asia/Tokyo Australia/Sydney Pacific/Auckland";

struct Generator(StdRng);

fn generate(count: usize, mut one: impl FnMut(&mut Generator) -> String) -> Vec<String> {
    let mut generator = Generator(StdRng::seed_from_u64(1));
    (0..count).map(|_| one(&mut generator)).collect()
}

impl Generator {
    fn pick(&mut self, words: &'static str) -> &'static str {
        let words: Vec<_> = words.split_whitespace().collect();
        words.choose(&mut self.0).unwrap()
    }

    /// Each option takes one of its words, of which `-` leaves it out.
    fn options(&mut self, choices: &[(&str, &'static str)]) -> Value {
        let mut options = Map::new();
        for (name, words) in choices {
            match self.pick(words) {
                "-" => {}
                word => {
                    _ = options.insert(
                        (*name).to_owned(),
                        word.parse().unwrap_or_else(|_| word.into()),
                    )
                }
            }
        }
        options.into()
    }

    fn json_string(&mut self) -> String {
        let pieces =
            r#"a é 世 🦀 \" \\ \/ \n \u0000 \ud800 \ud83e\udd80 12345678901234567890 __proto__ 7"#;
        let text: String = (0..self.0.random_range(0..4))
            .map(|_| self.pick(pieces))
            .collect();
        format!("\"{text}\"")
    }

    /// No integer is 2^53 or more: those are meant to differ.
    fn json_text(&mut self, depth: usize) -> String {
        let count = self.0.random_range(0..5);
        match self.0.random_range(0..if depth < 4 { 9 } else { 5 }) {
            0 => self
                .pick("null true false -0 1e400 5e-324 1.10 1E+2 0.1e1")
                .to_owned(),
            1 => self.0.random_range(1 - (1_i64 << 53)..1 << 53).to_string(),
            2 => format!("{:e}", f64::from_bits(self.0.random::<u64>() >> 2)),
            3 => format!("{}.{}", self.0.random::<u64>(), self.0.random::<u64>()),
            4 => self.json_string(),
            5 | 6 => {
                let items: Vec<_> = (0..count).map(|_| self.json_text(depth + 1)).collect();
                format!("[{}]", items.join(" ,"))
            }
            _ => {
                let member = |_| format!("{}: {}", self.json_string(), self.json_text(depth + 1));
                let members: Vec<_> = (0..count).map(member).collect();
                format!("{{{}}}", members.join(",\n"))
            }
        }
    }
}

pub fn json(count: usize) -> Vec<String> {
    generate(count, |generator| {
        let mut text = generator.json_text(0);
        if generator.0.random_bool(0.1) {
            text.insert_str(
                text.floor_char_boundary(text.len() / 2),
                generator.pick(r#", " \ ] x"#),
            );
        }
        format!(
            "(value => [value, JSON.stringify(value, null, 1)])(JSON.parse({}))",
            json!(text)
        )
    })
}

pub fn dates(count: usize) -> Vec<String> {
    let styles = [
        ("dateStyle", "- full long medium short"),
        ("timeStyle", "- - medium short long"),
        ("timeZone", ZONES),
    ];
    let fields = [
        ("weekday", "- - - short long"),
        ("year", "- numeric numeric"),
        ("month", "numeric 2-digit short long"),
        ("day", "numeric 2-digit"),
        ("timeZone", ZONES),
    ];
    let time = [
        ("hour", "numeric 2-digit"),
        ("minute", "numeric 2-digit"),
        ("second", "- numeric 2-digit"),
        ("hourCycle", "- - h12 h23"),
        ("timeZoneName", "- - - short"),
    ];
    generate(count, |generator| {
        let options = match generator.0.random_range(0..4) {
            0 => generator.options(&styles),
            1 => generator.options(&fields),
            2 => generator.options(&time),
            _ => generator.options(&[fields, time].concat()),
        };
        // From 2015 to 2035.
        let moment = generator
            .0
            .random_range(1_420_070_400_000_u64..2_051_222_400_000);
        let locale = generator.pick(LOCALES);
        format!("new Date({moment}).toLocaleString('{locale}', {options})")
    })
}

pub fn numbers_and_words(count: usize) -> Vec<String> {
    let number_options = [
        ("style", "decimal percent currency currency unit"),
        ("currency", "USD EUR JPY GBP INR BRL"),
        ("currencyDisplay", "- - code name narrowSymbol"),
        ("unit", "kilometer megabyte celsius hour kilometer-per-hour"),
        ("unitDisplay", "- long narrow"),
        ("maximumFractionDigits", "- - 0 1 4"),
        ("signDisplay", "- - - always"),
    ];
    generate(count, |generator| {
        let locale = generator.pick(LOCALES);
        let scale = 10_f64.powi(generator.0.random_range(0..4));
        let number =
            f64::from(generator.0.random::<i32>() >> generator.0.random_range(0..31)) / scale;
        match generator.0.random_range(0..8) {
            0 => {
                let options =
                    generator.options(&[("numeric", "always auto"), ("style", "long short")]);
                let unit = generator.pick("second minute hour day week month year");
                format!(
                    "new Intl.RelativeTimeFormat('{locale}', {options}).format({}, '{unit}')",
                    (number % 25.0).trunc()
                )
            }
            1 => {
                let options = generator
                    .options(&[("type", "conjunction disjunction"), ("style", "long short")]);
                format!("new Intl.ListFormat('{locale}', {options}).format(['a', 'b', 'c'])")
            }
            2 => format!("new Intl.PluralRules('{locale}').select({number})"),
            3 => {
                let options = generator.options(&[
                    ("notation", "compact"),
                    ("compactDisplay", "short long"),
                    ("maximumFractionDigits", "- 1"),
                ]);
                format!("({number}).toLocaleString('{locale}', {options})")
            }
            _ => format!(
                "({number}).toLocaleString('{locale}', {})",
                generator.options(&number_options)
            ),
        }
    })
}
