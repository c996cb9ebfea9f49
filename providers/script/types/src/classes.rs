//! What TypeScript adds to a class.

use oxc_ast::ast::{
    Class, ClassElement, Function, MethodDefinition, MethodDefinitionKind, PropertyDefinition,
    Statement,
};
use oxc_ast_visit::Visit;
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;

use crate::eraser::Eraser;

impl Eraser<'_> {
    pub(crate) fn erase_class(&mut self, class: &Class) {
        self.visit_decorators(&class.decorators);
        if class.r#abstract {
            self.remove_token(class.span.start, "abstract");
        }
        let mut head_end = match &class.id {
            Some(name) => name.span.end,
            None => self.after_token(class.span.start, "class"),
        };
        if let Some(parameters) = &class.type_parameters {
            self.edits
                .remove(parameters.span.start, parameters.span.end);
            head_end = parameters.span.end;
        }
        if let Some(heritage) = &class.heritage {
            self.visit_expression(&heritage.expression);
            head_end = heritage.expression.span().end;
        }
        self.edits.remove(head_end, class.body.span.start);
        self.visit_class_body(&class.body);
    }

    pub(crate) fn erase_member(&mut self, element: &ClassElement) {
        let span = element.span();
        match element {
            ClassElement::StaticBlock(block) => self.visit_static_block(block),
            ClassElement::MethodDefinition(method) if method.value.body.is_some() => {
                self.erase_method(method)
            }
            ClassElement::PropertyDefinition(field)
                if !field.declare && !field.r#type.is_abstract() =>
            {
                self.erase_field(field)
            }
            ClassElement::AccessorProperty(_) => {
                self.refuse(span, "a script cannot have an `accessor`: use a field")
            }
            _ => self.edits.replace(span.start, span.end, ";"),
        }
    }

    fn erase_method(&mut self, method: &MethodDefinition) {
        self.visit_decorators(&method.decorators);
        let words = [
            (method.r#static, "static "),
            (method.value.r#async, "async "),
            (method.value.generator, "*"),
            (method.kind == MethodDefinitionKind::Get, "get "),
            (method.kind == MethodDefinitionKind::Set, "set "),
            (method.computed, "["),
        ];
        self.keep_modifiers(method.span, method.key.span(), &words);
        self.visit_property_key(&method.key);
        if method.optional {
            self.remove_token(method.key.span().end, "?");
        }
        self.visit_function(&method.value, ScopeFlags::Function);
        self.assign_parameter_properties(&method.value);
    }

    fn erase_field(&mut self, field: &PropertyDefinition) {
        self.visit_decorators(&field.decorators);
        self.keep_modifiers(
            field.span,
            field.key.span(),
            &[(field.r#static, "static "), (field.computed, "[")],
        );
        self.visit_property_key(&field.key);
        if field.optional || field.definite {
            self.remove_token(field.key.span().end, if field.optional { "?" } else { "!" });
        }
        if let Some(annotation) = &field.type_annotation {
            self.visit_ts_type_annotation(annotation);
        }
        if let Some(value) = &field.value {
            self.visit_expression(value);
        }
        self.close(field.span);
    }

    /// Writes what comes before a member's name anew, with only JavaScript's own words.
    fn keep_modifiers(&mut self, member: Span, key: Span, words: &[(bool, &str)]) {
        let kept: String = words
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, word)| *word)
            .collect();
        self.edits.replace(member.start, key.start, kept);
    }

    /// `constructor(private x)` sets `this.x`, as soon as there is a `this`.
    fn assign_parameter_properties(&mut self, constructor: &Function) {
        let properties = constructor
            .params
            .items
            .iter()
            .filter(|parameter| parameter.has_modifier());
        let assignments: String = properties
            .filter_map(|parameter| parameter.pattern.get_identifier_name())
            .map(|name| format!("this.{name} = {name};"))
            .collect();
        let Some(body) = constructor
            .body
            .as_ref()
            .filter(|_| !assignments.is_empty())
        else {
            return;
        };
        let calls_super = |statement: &&Statement| matches!(statement, Statement::ExpressionStatement(statement) if statement.expression.is_super_call_expression());
        let after_super = body
            .statements
            .iter()
            .find(calls_super)
            .map(|call| call.span().end);
        self.edits
            .insert(after_super.unwrap_or(body.span.start + 1), assignments);
    }
}
