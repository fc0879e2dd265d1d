//! What the attribute expands to in the inner run.

use std::cell::OnceCell;
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::Path;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Block, ItemFn};

use super::witness::Farewell;
use super::{FUNCTION, INSTANCES, key};
use crate::outline::{self, loops::SourceLoops};
use crate::syntax::diagnostics::native;
use crate::syntax::extent::Extent;
use crate::syntax::options::Instance;
use crate::syntax::tokens::{code, prepend, rt};

/// The function in the inner run. It is compiled on its own, even if nothing calls it.
pub fn expand(mut function: ItemFn, instances: &[Instance], folder: &Path) -> TokenStream {
    thread_local!(static FAREWELL: OnceCell<Farewell> = const { OnceCell::new() });
    FAREWELL.with(|it| _ = it.get_or_init(|| Farewell(folder.to_owned())));
    if function.sig.constness.is_some() {
        crate::syntax::attributes::strip(&mut function.block);
        return function.into_token_stream();
    }
    let beside;
    (*function.block, beside) = body(&function, instances, folder);
    function.attrs.retain(|attr| !attr.path().is_ident("inline"));
    code!(#[inline(never)] #function #beside)
}

/// With the items that go beside the function.
fn body(function: &ItemFn, instances: &[Instance], folder: &Path) -> (Block, TokenStream) {
    let (key, rt) = (key(function), rt());
    let rejected = fs::read_to_string(folder.join("rejected")).unwrap_or_default();
    let is_wanted = |number: usize| !rejected.lines().any(|line| line == format!("{key} {number}"));
    let (mut body, outline) =
        outline::rewrite(function, &SourceLoops::of(&function.block, Some(key)), &mut |number, parts| {
            let parts = is_wanted(number).then(parts)?;
            let (number, closure, original) = (number as u32, &parts.closure, &parts.original);
            let resumed = parts.resume(code!(#rt::root::<#key, #number, _, _, _>(&offload_key, #closure)));
            Some(code!(if #rt::is_root() { #resumed } else { #original }))
        });
    prepend(&mut body, code!(let offload_key = || ();));
    let mut lines = String::new();
    let whole = Extent { first: function.sig.fn_token.span, last: function.block.brace_token.span.close() };
    let (mut mentions, is_method) = crate::syntax::instances::mentions(function, instances);
    let listed = (!mentions.is_empty()).then(|| (INSTANCES, function.sig.ident.span().into()));
    if !is_wanted(INSTANCES) {
        mentions = TokenStream::new();
    } else if is_method {
        prepend(&mut body, std::mem::take(&mut mentions));
    }
    for (number, at) in
        outline.candidates.iter().map(|it| it.whole).enumerate().chain(listed).chain([(FUNCTION, whole)])
    {
        let (Some(first), Some(last)) = (native(at.first), native(at.last).map(|it| it.end())) else { continue };

        _ = writeln!(
            lines,
            "{key} {number} {} {} {} {} {} {}",
            u8::from(outline.candidates.get(number).is_some_and(|it| it.is_tail)),
            first.line(),
            first.column(),
            last.line(),
            last.column(),
            first.file()
        );
    }
    _ = fs::File::options()
        .create(true)
        .append(true)
        .open(folder.join("candidates"))
        .and_then(|mut file| file.write_all(lines.as_bytes()));
    (body, mentions)
}
