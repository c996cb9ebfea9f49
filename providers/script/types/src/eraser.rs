//! Walks a script, and notes what to cut.

use oxc_ast::ast::{
    ArrowFunctionExpression, Class, ClassElement, Decorator, Directive, Expression,
    FormalParameter, Function, Hashbang, Statement, TSAsExpression, TSNonNullExpression,
    TSSatisfiesExpression, TSTypeAnnotation, TSTypeAssertion, TSTypeParameterDeclaration,
    TSTypeParameterInstantiation, VariableDeclarator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;

use crate::edits::Edits;

const NO_MODULES: &str =
    "a script is the body of a function, so it cannot import or export: `tools` is there already";

pub(crate) struct Eraser<'s> {
    pub source: &'s str,
    pub edits: Edits,
    /// The first thing that cannot be done, and its offset.
    pub refusal: Option<(u32, &'static str)>,
}

pub(crate) fn is_only_types(statement: &Statement) -> bool {
    match statement {
        Statement::TSTypeAliasDeclaration(_) | Statement::TSInterfaceDeclaration(_) => true,
        Statement::FunctionDeclaration(function) => function.body.is_none(),
        _ => statement
            .as_declaration()
            .is_some_and(|declaration| declaration.declare()),
    }
}

impl<'s> Eraser<'s> {
    pub fn new(source: &'s str) -> Self {
        Self {
            source,
            edits: Edits::default(),
            refusal: None,
        }
    }

    pub fn refuse(&mut self, span: Span, reason: &'static str) {
        self.refusal.get_or_insert((span.start, reason));
    }

    /// The offset after the first `token` from `offset` on. Only comments and other punctuation can come before it.
    pub fn after_token(&self, offset: u32, token: &str) -> u32 {
        let mut rest = &self.source[offset as usize..];
        loop {
            if let Some(after) = rest.strip_prefix(token) {
                return (self.source.len() - after.len()) as u32;
            }
            let skipped = match rest.as_bytes() {
                [] => return offset,
                [b'/', b'/', ..] => rest.find('\n'),
                [b'/', b'*', ..] => rest[2..].find("*/").map(|end| end + 4),
                _ => Some(rest.ceil_char_boundary(1)),
            };
            rest = &rest[skipped.unwrap_or(rest.len())..];
        }
    }

    pub fn remove_token(&mut self, offset: u32, token: &str) {
        let end = self.after_token(offset, token);
        if end > offset {
            self.edits.remove(end - token.len() as u32, end);
        }
    }

    /// Without its type, a line could run on into the next.
    pub fn close(&mut self, span: Span) {
        if !span.source_text(self.source).ends_with(';') {
            self.edits.insert(span.end, ";");
        }
    }

    fn keep_only(&mut self, expression: &Expression, whole: Span) {
        self.visit_expression(expression);
        self.edits.remove(expression.span().end, whole.end);
    }
}

impl<'a> Visit<'a> for Eraser<'_> {
    fn visit_hashbang(&mut self, hashbang: &Hashbang<'a>) {
        self.edits.remove(hashbang.span.start, hashbang.span.end);
    }

    fn visit_directive(&mut self, directive: &Directive<'a>) {
        self.close(directive.span);
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        let span = statement.span();
        match statement {
            _ if is_only_types(statement) => self.edits.replace(span.start, span.end, ";"),
            _ if statement.is_module_declaration() => self.refuse(span, NO_MODULES),
            Statement::TSImportEqualsDeclaration(_) => self.refuse(span, NO_MODULES),
            Statement::TSNamespaceDeclaration(_) => {
                self.refuse(span, "a script cannot have a namespace: use an object");
            }
            Statement::TSEnumDeclaration(declaration) => self.rewrite_enum(declaration),
            Statement::ExpressionStatement(_)
            | Statement::VariableDeclaration(_)
            | Statement::ReturnStatement(_)
            | Statement::ThrowStatement(_) => {
                walk::walk_statement(self, statement);
                self.close(span);
            }
            _ => walk::walk_statement(self, statement),
        }
    }

    fn visit_ts_type_annotation(&mut self, annotation: &TSTypeAnnotation<'a>) {
        self.edits
            .remove(annotation.span.start, annotation.span.end);
    }

    /// A line break after them would end a `return`.
    fn visit_ts_type_parameter_declaration(&mut self, parameters: &TSTypeParameterDeclaration<'a>) {
        let rest = self.source[parameters.span.end as usize..].trim_start();
        self.edits.remove(
            parameters.span.start,
            (self.source.len() - rest.len()) as u32,
        );
    }

    fn visit_ts_type_parameter_instantiation(
        &mut self,
        arguments: &TSTypeParameterInstantiation<'a>,
    ) {
        self.edits.remove(arguments.span.start, arguments.span.end);
    }

    fn visit_ts_as_expression(&mut self, cast: &TSAsExpression<'a>) {
        self.keep_only(&cast.expression, cast.span);
    }

    fn visit_ts_satisfies_expression(&mut self, check: &TSSatisfiesExpression<'a>) {
        self.keep_only(&check.expression, check.span);
    }

    fn visit_ts_non_null_expression(&mut self, claim: &TSNonNullExpression<'a>) {
        self.keep_only(&claim.expression, claim.span);
    }

    fn visit_ts_type_assertion(&mut self, cast: &TSTypeAssertion<'a>) {
        self.edits
            .replace(cast.span.start, cast.expression.span().start, "(");
        self.visit_expression(&cast.expression);
        self.edits.insert(cast.span.end, ")");
    }

    fn visit_variable_declarator(&mut self, declarator: &VariableDeclarator<'a>) {
        if declarator.definite {
            self.remove_token(declarator.id.span().end, "!");
        }
        walk::walk_variable_declarator(self, declarator);
    }

    fn visit_function(&mut self, function: &Function<'a>, _: ScopeFlags) {
        if let Some(parameters) = &function.type_parameters {
            self.visit_ts_type_parameter_declaration(parameters);
        }
        let parameters = &function.params;
        if let Some(this) = &function.this_param {
            let first = parameters.items.first().map(|item| item.span.start);
            let next = first.or(parameters.rest.as_ref().map(|rest| rest.span.start));
            self.edits
                .remove(this.span.start, next.unwrap_or(parameters.span.end - 1));
        }
        self.visit_formal_parameters(parameters);
        if let Some(annotation) = &function.return_type {
            self.visit_ts_type_annotation(annotation);
        }
        if let Some(body) = &function.body {
            self.visit_function_body(body);
        }
    }

    /// No line may end before the arrow.
    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        if let Some(annotation) = &arrow.return_type {
            self.edits
                .remove(arrow.params.span.end, annotation.span.start);
        }
        walk::walk_arrow_function_expression(self, arrow);
    }

    fn visit_formal_parameter(&mut self, parameter: &FormalParameter<'a>) {
        let pattern = parameter.pattern.span();
        self.edits.remove(parameter.span.start, pattern.start);
        if parameter.optional {
            self.remove_token(pattern.end, "?");
        }
        walk::walk_formal_parameter(self, parameter);
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        self.erase_class(class);
    }

    fn visit_class_element(&mut self, element: &ClassElement<'a>) {
        self.erase_member(element);
    }

    fn visit_decorator(&mut self, decorator: &Decorator<'a>) {
        self.refuse(decorator.span, "a script cannot have decorators");
    }
}
