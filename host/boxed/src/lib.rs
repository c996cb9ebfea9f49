//! `#[boxed]`, which `toolbay-model` passes on to the services.
//!
//! `async-recursion` and `async-trait` box too, but they give each argument a lifetime and a bound of its own.
//! The compiler then proves a service's whole graph `Send` anew for each set of bounds, which cost seconds an edit.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{
    ImplItemFn, Lifetime, Receiver, ReceiverKind, ReturnType, TypeReference, parse_macro_input,
    parse_quote,
};

/// Makes an `async fn` return a boxed future. Its body is then compiled once, in its own crate, and not again in
/// each crate that awaits it.
#[proc_macro_attribute]
pub fn boxed(_: TokenStream, item: TokenStream) -> TokenStream {
    // Parsing the bodies would be most of the macro's work, and they go out as they came in.
    let mut head: Vec<TokenTree> = item.into_iter().collect();
    let body = TokenStream::from_iter(head.pop());
    head.push(Group::new(Delimiter::Brace, TokenStream::new()).into());
    let head = TokenStream::from_iter(head);

    let mut function = parse_macro_input!(head as ImplItemFn);
    let signature = &mut function.sig;
    signature.asyncness = None;
    signature.generics.params.insert(0, parse_quote!('call));
    OneLifetime.visit_signature_mut(signature);

    let output = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, output) => output.clone(),
    };
    signature.output = parse_quote! {
        -> ::std::pin::Pin<Box<dyn ::std::future::Future<Output = #output> + Send + 'call>>
    };
    let ImplItemFn {
        attrs, vis, sig, ..
    } = function;
    let body = proc_macro2::TokenStream::from(body);
    quote!(#(#attrs)* #vis #sig { Box::pin(async move #body) }).into()
}

/// Names every lifetime that was left out `'call`.
struct OneLifetime;

impl VisitMut for OneLifetime {
    fn visit_receiver_mut(&mut self, receiver: &mut Receiver) {
        if let ReceiverKind::Reference(_, lifetime, _) = &mut receiver.kind {
            lifetime.get_or_insert_with(|| parse_quote!('call));
        }
        visit_mut::visit_receiver_mut(self, receiver);
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference
            .lifetime
            .get_or_insert_with(|| parse_quote!('call));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = parse_quote!('call);
        }
    }
}
