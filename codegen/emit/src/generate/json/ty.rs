//! The Rust type and the codec of each JSON type where it is used.

use eventsmith_schema::json_schema::Kinds;
use eventsmith_schema::json_schema::shape::{
    Entries, IntegerChecks, NumberChecks, Range, ShapeId, Spelling, TextChecks, Ty,
};

use super::Lowering;
use super::statics::{self, rule};
use crate::emit::kinds;
use crate::rust::{Rust, ToRust, list, rust};

/// A call of `method`, if there is an `argument` for it.
fn call(method: &'static str, argument: Option<impl ToRust>) -> Option<Rust> {
    Some(rust!(".{method}({argument})", method = Rust::ours(method), argument = argument?))
}

/// A call of `methods[0]` for the least of `range`, and of `methods[1]` for the greatest.
fn limits(range: &Range<impl ToRust>, methods: [&'static str; 2]) -> [Option<Rust>; 2] {
    [call(methods[0], range.0.as_ref()), call(methods[1], range.1.as_ref())]
}

/// `start` followed by `calls`, unless there are none.
fn with(start: Rust, calls: &[Option<Rust>]) -> Option<Rust> {
    calls.iter().any(Option::is_some).then(|| rust!("{start}{calls}", start, calls = Rust::joined(calls, "")))
}

impl Lowering<'_> {
    /// The Rust type of `ty`, which `holder`, if any, holds with no collection between.
    pub(super) fn rust(&self, ty: &Ty, holder: Option<ShapeId>) -> Rust {
        let text = self.layout.text_type();
        match ty {
            Ty::Value(_) => rust!("::eventsmith::json::Value"),
            Ty::Null => rust!("()"),
            Ty::Boolean => rust!("bool"),
            Ty::Integer(name, _) => Rust::ours(name),
            Ty::Number(checks) if checks.is_float => rust!("f64"),
            Ty::Number(_) => rust!("::eventsmith::json::Number"),
            Ty::Text(Spelling::Plain, _) => text,
            Ty::Text(Spelling::Personal, _) => rust!("::eventsmith::Pii<{text}>", text),
            Ty::Text(Spelling::DateTime, _) => rust!("::eventsmith::json::Timestamp"),
            Ty::Text(Spelling::Date, _) => rust!("::eventsmith::chrono::NaiveDate"),
            Ty::Text(Spelling::Uuid, _) => rust!("::eventsmith::Uuid"),
            Ty::Array { items, .. } => rust!("::std::vec::Vec<{items}>", items = self.rust(items, None)),
            Ty::Map(entries, _) => {
                rust!("::std::collections::BTreeMap<{text}, {values}>", text, values = self.rust(&entries.values, None))
            }
            Ty::Nullable(inner) => rust!("::core::option::Option<{inner}>", inner = self.rust(inner, holder)),
            Ty::Checked(inner, _) => self.rust(inner, holder),
            Ty::Named(id) => {
                let path = self.layout.json.placed[*id].path(self.here);
                if self.is_boxed(ty, holder) { rust!("::std::boxed::Box<{path}>", path) } else { path }
            }
        }
    }

    pub(super) fn is_boxed(&self, ty: &Ty, holder: Option<ShapeId>) -> bool {
        matches!((ty, holder), (Ty::Named(id), Some(holder)) if self.layout.json.boxed.contains(&(holder, *id)))
    }

    pub(super) fn codec(&self, ty: &Ty) -> Rust {
        self.checks(ty).unwrap_or(rust!("json::Own"))
    }

    /// The codec of `ty`, if its Rust type alone does not do.
    fn checks(&self, ty: &Ty) -> Option<Rust> {
        match ty {
            Ty::Value(Kinds::ALL) | Ty::Null | Ty::Boolean | Ty::Named(_) => None,
            Ty::Value(allowed) => Some(rust!("json::value({allowed})", allowed = kinds(*allowed, &self.paths.json))),
            Ty::Integer(_, IntegerChecks { range, divisor, among }) => {
                let [least, most] = limits(range, ["minimum", "maximum"]);
                let among = among.as_ref().map(|values| rust!("&[{values}]", values = list(values)));
                with(rust!("json::integer()"), &[least, most, call("multiple_of", *divisor), call("among", among)])
            }
            Ty::Number(NumberChecks { is_whole, range: (lower, upper), divisor, .. }) => {
                let bound = |bound: &Option<(String, bool)>, methods: [&'static str; 2]| {
                    let (text, is_exclusive) = bound.as_ref()?;
                    call(methods[usize::from(*is_exclusive)], Some(text))
                };
                let calls = [
                    is_whole.then(|| rust!(".whole()")),
                    bound(lower, ["minimum", "exclusive_minimum"]),
                    bound(upper, ["maximum", "exclusive_maximum"]),
                    call("multiple_of", divisor.as_ref()),
                ];
                with(rust!("json::number()"), &calls)
            }
            Ty::Text(_, TextChecks { length, pattern, format }) => {
                let [least, most] = limits(length, ["min_length", "max_length"]);
                let pattern = call("pattern", pattern.as_ref().map(|source| self.statics.pattern(source)));
                with(
                    rust!("json::text()"),
                    &[least, most, pattern, call("format", format.as_deref().map(statics::format))],
                )
            }
            Ty::Array { items, count, unique } => {
                let ([least, most], checks) = (limits(count, ["min_items", "max_items"]), self.checks(items));
                let array = rust!("json::array({items})", items = checks.clone().unwrap_or(rust!("json::Own")));
                with(array.clone(), &[least, most, unique.then(|| rust!(".unique()"))]).or(checks.and(Some(array)))
            }
            Ty::Map(entries, count) => {
                let checks = self.checks(&entries.values);
                let map = (checks.is_some() || entries.names.is_some() || *count != (None, None))
                    .then(|| self.map(entries, checks))?;
                with(map.clone(), &limits(count, ["min_properties", "max_properties"])).or(Some(map))
            }
            Ty::Nullable(inner) => self.checks(inner).map(|inner| rust!("json::nullable({inner})", inner)),
            Ty::Checked(inner, id) => Some(rust!("{rule}.over({inner})", rule = rule(*id), inner = self.codec(inner))),
        }
    }

    pub(super) fn entries(&self, entries: &Entries) -> Rust {
        self.map(entries, self.checks(&entries.values))
    }

    /// The codec of a map whose values have these `checks`.
    fn map(&self, entries: &Entries, checks: Option<Rust>) -> Rust {
        let names = call("names", entries.names.as_ref().map(|source| self.statics.pattern(source)));
        rust!("json::map({values}){names}", values = checks.unwrap_or(rust!("json::Own")), names)
    }
}
