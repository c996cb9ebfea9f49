//! How a script ends. Models often write a whole program where only a function's body is wanted.

use oxc_ast::ast::{Expression, Program, Statement};
use oxc_span::GetSpan;

use crate::eraser::is_only_types;

/// Such a script would do nothing, and succeed. Gives the offset of its last statement.
pub fn only_defines(program: &Program) -> Option<u32> {
    let is_inert =
        |value: &Expression| value.without_parentheses().is_function() || value.is_literal();
    let defines = |statement: &Statement| match statement {
        Statement::FunctionDeclaration(_) | Statement::EmptyStatement(_) => true,
        Statement::ExpressionStatement(statement) => is_inert(&statement.expression),
        Statement::VariableDeclaration(declaration) => declaration
            .declarations
            .iter()
            .filter_map(|one| one.init.as_ref())
            .all(is_inert),
        _ => is_only_types(statement),
    };
    program
        .body
        .iter()
        .all(defines)
        .then(|| program.body.last().map_or(0, |last| last.span().start))
}

/// The offset of a last statement such as `main()`, `await main()` or `(async () => {})()`, whose value would be lost.
pub fn last_call(program: &Program) -> Option<u32> {
    let Statement::ExpressionStatement(last) = program.body.last()? else {
        return None;
    };
    let expression = match last.expression.without_parentheses() {
        Expression::AwaitExpression(awaited) => &awaited.argument,
        other => other,
    };
    let Expression::CallExpression(call) = expression else {
        return None;
    };
    let is_own = match call.callee.without_parentheses() {
        Expression::Identifier(name) => {
            !["setTimeout", "setInterval"].contains(&name.name.as_str())
        }
        other => other.is_function(),
    };
    is_own.then_some(last.span.start)
}
