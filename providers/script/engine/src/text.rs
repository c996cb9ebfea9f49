//! Text to bytes and back, and a look through JSON that would be slow in JavaScript.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use rquickjs::convert::List;
use rquickjs::function::{Func, MutFn};
use rquickjs::{Ctx, Function, Object, Result, TypedArray};

use crate::web::bytes_of;

/// Every integer with fewer digits is one that a double holds exactly.
const LONG_INTEGER_DIGITS: usize = 16;

pub fn register(native: &Object) -> Result<()> {
    native.set("encode", Func::from(encode))?;
    native.set("newDecoder", Func::from(new_decoder))?;
    native.set("hasLongInteger", Func::from(has_long_integer))
}

fn encode(ctx: Ctx, text: String) -> Result<TypedArray<u8>> {
    TypedArray::new_copy(ctx, text)
}

fn new_decoder<'js>(
    ctx: Ctx<'js>,
    label: String,
    is_fatal: bool,
    keeps_bom: bool,
) -> Result<Option<List<(String, Function<'js>)>>> {
    let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        return Ok(None);
    };
    let fresh = move || {
        if keeps_bom {
            encoding.new_decoder_without_bom_handling()
        } else {
            encoding.new_decoder_with_bom_removal()
        }
    };
    let mut decoder = fresh();
    let decode = move |bytes: TypedArray<u8>, is_last: bool| {
        let text = decode(&mut decoder, bytes_of(&bytes), is_last, is_fatal);
        if is_last || text.is_none() {
            decoder = fresh();
        }
        text
    };
    let decode = Function::new(ctx, MutFn::new(decode))?;
    Ok(Some(List((encoding.name().to_ascii_lowercase(), decode))))
}

/// The worst case takes three times the input, so the text grows as it is needed.
fn decode(
    decoder: &mut Decoder,
    mut bytes: &[u8],
    is_last: bool,
    is_fatal: bool,
) -> Option<String> {
    let mut text = String::new();
    loop {
        text.reserve(bytes.len() + 8);
        let (result, read) =
            decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
        bytes = &bytes[read..];
        match result {
            DecoderResult::InputEmpty => return Some(text),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) if is_fatal => return None,
            DecoderResult::Malformed(..) => text.push(char::REPLACEMENT_CHARACTER),
        }
    }
}

fn has_long_integer(json: rquickjs::String) -> Result<bool> {
    let json = json.to_cstring()?;
    let mut bytes = json.as_bytes().iter();
    let mut digits = 0;
    let mut is_fraction = false;
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_digit() {
            digits += 1;
            if digits >= LONG_INTEGER_DIGITS && !is_fraction {
                return Ok(true);
            }
            continue;
        }
        digits = 0;
        is_fraction = *byte == b'.';
        if *byte == b'"' {
            skip_string(&mut bytes);
        }
    }
    Ok(false)
}

fn skip_string(bytes: &mut std::slice::Iter<u8>) {
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => return,
            b'\\' => _ = bytes.next(),
            _ => {}
        }
    }
}
