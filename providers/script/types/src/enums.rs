//! An enum of constants, as the object that TypeScript makes of it.

use oxc_ast::ast::{Expression, TSEnumDeclaration, TSEnumMemberName, UnaryOperator};
use oxc_span::GetSpan;

use crate::eraser::Eraser;

const ONLY_CONSTANTS: &str =
    "in a script, an enum's member must be a plain number or string: use an object for any other";

fn number_of(expression: &Expression) -> Option<f64> {
    match expression {
        Expression::NumericLiteral(number) => Some(number.value),
        Expression::UnaryExpression(unary) if unary.operator == UnaryOperator::UnaryNegation => {
            number_of(&unary.argument).map(|number| -number)
        }
        _ => None,
    }
    .filter(|number| number.is_finite())
}

impl Eraser<'_> {
    pub(crate) fn rewrite_enum(&mut self, declaration: &TSEnumDeclaration) {
        let mut object = format!("const {} = {{", declaration.id.name);
        let mut next = Some(0.0);
        for member in &declaration.body.members {
            let name = match &member.id {
                TSEnumMemberName::Identifier(name) => format!("\"{}\"", name.name),
                quoted => quoted.span().source_text(self.source).to_owned(),
            };
            let number = match &member.initializer {
                Some(text)
                    if text.is_string_literal()
                        && !matches!(text, Expression::TemplateLiteral(template) if !template.expressions.is_empty()) =>
                {
                    object += &format!("[{name}]: {},", text.span().source_text(self.source));
                    next = None;
                    continue;
                }
                Some(other) => number_of(other),
                None => next,
            };
            let Some(number) = number else {
                return self.refuse(member.span, ONLY_CONSTANTS);
            };
            object += &format!("[{name}]: {number}, [{number}]: {name},");
            next = Some(number + 1.0);
        }
        self.edits
            .replace(declaration.span.start, declaration.span.end, object + "};");
    }
}
