//! The `script` provider with `Intl`: ICU4X compares text and changes its case, and FormatJS does the rest.
//! `runtime/native.ts` declares these functions.
#![cfg(target_arch = "wasm32")]

mod scripts;

use icu_casemap::CaseMapper;
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};
use icu_collator::{Collator, CollatorPreferences};
use icu_locale_core::Locale;
use rquickjs::function::Func;
use rquickjs::{Ctx, Exception, Function, Object, Result};
use script_engine::{Extension, Library, library};

const LOCALE_DATA: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/locales.bin"));

struct WithIntl;

impl Extension for WithIntl {
    const LIBRARIES: &[Library] = &[
        library!("intl"),
        library!("tags"),
        library!("words"),
        library!("dates"),
        library!("segments"),
    ];

    fn register(native: &Object) -> Result<()> {
        let intl = Object::new(native.ctx().clone())?;
        intl.set("unpack", Func::from(unpack))?;
        intl.set("newCollator", Func::from(new_collator))?;
        intl.set("changeCase", Func::from(change_case))?;
        native.set("intl", intl)?;
        scripts::register(native)
    }
}

script_engine::export!(WithIntl);

fn unpack(start: usize, length: usize) -> Option<String> {
    let packed = LOCALE_DATA.get(start..)?.get(..length)?;
    String::from_utf8(miniz_oxide::inflate::decompress_to_vec(packed).ok()?).ok()
}

fn parse_locale(ctx: &Ctx, tag: &str) -> Result<Locale> {
    tag.parse()
        .map_err(|_| Exception::throw_range(ctx, "Incorrect locale information provided"))
}

fn new_collator<'js>(
    ctx: Ctx<'js>,
    locale: String,
    sensitivity: String,
    ignore_punctuation: bool,
    numeric: Option<bool>,
    case_first: Option<String>,
) -> Result<Function<'js>> {
    let mut preferences = CollatorPreferences::from(parse_locale(&ctx, &locale)?);
    match numeric {
        Some(true) => preferences.numeric_ordering = Some(CollationNumericOrdering::True),
        Some(false) => preferences.numeric_ordering = Some(CollationNumericOrdering::False),
        None => {}
    }
    match case_first.as_deref() {
        Some("upper") => preferences.case_first = Some(CollationCaseFirst::Upper),
        Some("lower") => preferences.case_first = Some(CollationCaseFirst::Lower),
        Some(_) => preferences.case_first = Some(CollationCaseFirst::False),
        None => {}
    }

    let mut options = CollatorOptions::default();
    options.strength = Some(match sensitivity.as_str() {
        "base" | "case" => Strength::Primary,
        "accent" => Strength::Secondary,
        _ => Strength::Tertiary,
    });
    if sensitivity == "case" {
        options.case_level = Some(CaseLevel::On);
    }
    if ignore_punctuation {
        options.alternate_handling = Some(AlternateHandling::Shifted);
    }

    let collator = Collator::try_new(preferences, options).map_err(|error| {
        Exception::throw_range(&ctx, &format!("no collation for {locale}: {error}"))
    })?;
    Function::new(ctx, move |left: String, right: String| {
        collator.compare(&left, &right) as i32
    })
}

fn change_case(ctx: Ctx, text: String, locale: String, to_upper: bool) -> Result<String> {
    let language = parse_locale(&ctx, &locale)?.id;
    let changed = if to_upper {
        CaseMapper::new().uppercase_to_string(&text, &language)
    } else {
        CaseMapper::new().lowercase_to_string(&text, &language)
    };
    Ok(changed.into_owned())
}
