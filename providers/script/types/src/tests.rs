use oxc_allocator::Allocator;
use oxc_parser::Parser;
use oxc_span::SourceType;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// Each is valid after any other.
const STATEMENTS: &[&str] = &[
    "type Pair<T> = [\n  T,\n  T\n]",
    "interface Row {\n  id: number\n}",
    "declare const given: string",
    "var a: {\n b: 'é' } = { b: 'é' } as const",
    "var c!: number",
    "var d = (x: number)\n: number => x",
    "var f = async <T,>(x?: T, ...rest: T[]): Promise<\nT> => x!",
    "function g(this: Window, x: string): void\nfunction g(this: any) {}",
    "var h = <any>{} satisfies object",
    "if (a) new Map<string,\n number>()\nelse g<number>((1 + 2) as number)",
    "{ enum Kind { A = -1, B, 'c d' = 'x' } }",
    "{ abstract class K<T> extends Map<T, T> implements Row {\n [key: string]: any\n private static readonly x?: T\n abstract y(): void\n constructor(public z = 1) { super() }\n protected async *[a]?<U>(): U {} } }",
    "for (const item of [] as Row[]) { try {} catch (error: unknown) { throw error as Error } }",
    "// a comment: with <no> type",
];

fn is_javascript(code: &str) -> bool {
    let allocator = Allocator::default();
    Parser::new(&allocator, code, SourceType::mjs())
        .parse()
        .diagnostics
        .is_empty()
}

fn fault_of(source: &str) -> (usize, String) {
    let fault = strip(source).expect_err("it is refused");
    (fault.place.line, fault.message)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(23), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_follows_any_types_leads_back_to_its_own_place(
        statements in prop::collection::vec(prop::sample::select(STATEMENTS), 0..8),
        line_end in prop::sample::select(&["\n", "\r\n"][..]),
    ) {
        let source = (statements.join("\n") + "\nvar last: {\n} = MARK; ready()").replace('\n', line_end);
        let Stripped { code, stretches } = strip(&source).expect("it is valid");
        prop_assert!(is_javascript(&code), "{code}");
        let found = Place::of(&code, code.find("MARK").expect("it is kept"));
        let stretch = stretches.iter().rfind(|stretch| {
            stretch.stripped.line == found.line && stretch.stripped.column <= found.column
        });
        let Stretch { stripped, written } = *stretch.expect("its line has a stretch");
        let traced = Place { column: written.column + found.column - stripped.column, ..written };
        prop_assert_eq!(traced, Place::of(&source, source.find("MARK").expect("it is there")));
    }

    #[test]
    fn a_damaged_script_is_stripped_or_refused(
        statement in prop::sample::select(STATEMENTS),
        cut in any::<(prop::sample::Index, prop::sample::Index)>(),
        inserted in "[ <>?!:;,(){}@a\n]{0,2}",
    ) {
        let start = statement.floor_char_boundary(cut.0.index(statement.len()));
        let end = statement.floor_char_boundary(start + cut.1.index(6));
        let source = format!("{}{inserted}{}", &statement[..start], &statement[end..]);
        match strip(&source) {
            Ok(stripped) => prop_assert!(stripped.code.ends_with(END)),
            Err(fault) => prop_assert!(fault.place.line <= source.lines().count() + 1),
        }
    }
}

#[test]
fn a_syntax_error_has_its_line() {
    assert_eq!(fault_of("const a = 1;\n\nconst = 2;").0, 3);
}

#[test]
fn a_script_cannot_close_the_function_that_it_is_in() {
    assert_eq!(fault_of("}); (async function () {").0, 1);
}

#[test]
fn what_is_more_than_types_is_refused_by_name() {
    for (source, word) in [
        ("\nimport fs from 'fs'", "import"),
        ("\nexport default 1", "export"),
        ("\nnamespace A { export const b = 1 }", "namespace"),
        ("\nenum A { B = 1 << 2 }", "enum"),
        ("const N = 3\nconst main = async () => N", "body"),
        ("\n@sealed class A {}", "decorators"),
        ("\nasync () => { return 1 }", "body"),
        ("type A = 1\nasync function main() { return 1 }", "body"),
    ] {
        let (line, message) = fault_of(source);
        assert!(line == 2 && message.contains(word), "{source}: {message}");
    }
}
