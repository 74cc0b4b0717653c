//! Listed values, strings and numbers.

use jsonschema_regex::StringSearch;

use super::{Change, Comparison, Difference, place};
use crate::json::{Json, Value, number, string};
use crate::json_schema::canonical;
use crate::json_schema::graph::{Keyword, kind_of};
use crate::json_schema::merged::{Bound, Merged};
use crate::json_schema::sample::{around, numbers, of_length, search, strings};
use crate::json_schema::{Exact, Kinds, string_format};

/// The most integers that are tried one by one.
const FEW: i128 = 1000;

/// Every value of the writer's, if it lists them, or if they are few and the reader lists its own.
pub(super) fn enumerate(writer: &Merged<'_>, reader: &Merged<'_>) -> Option<Vec<Json>> {
    if let Some(values) = &writer.values {
        return Some(values.iter().copied().cloned().collect());
    }
    let of_kind = |kind: Kinds| match (kind, writer.integer_range()) {
        (Kinds::NULL, _) => Some(vec![Value::Null.into()]),
        (Kinds::BOOLEAN, _) => Some(vec![Value::Bool(false).into(), Value::Bool(true).into()]),
        (Kinds::INTEGER, (Some(least), Some(most))) if most.checked_sub(least)? <= FEW => {
            Some((least..=most).map(number).collect())
        }
        _ => None,
    };
    reader.values.as_ref()?;
    Some(writer.kinds.each().map(of_kind).collect::<Option<Vec<_>>>()?.concat())
}

fn divisors(merged: &Merged<'_>) -> Vec<Exact> {
    merged.all("multipleOf").filter_map(Keyword::number).collect()
}

/// The writer's kinds, less the fractions if it is a multiple of a whole number.
pub(super) fn possible_kinds(writer: &Merged<'_>) -> Kinds {
    if divisors(writer).iter().any(Exact::is_integer) { writer.kinds - Kinds::FRACTION } else { writer.kinds }
}

impl<'g> Comparison<'g> {
    pub(super) fn each_value(&self, values: &[Json], writer: &Merged<'g>, reader: &Merged<'g>) -> Vec<Difference> {
        let listed: std::collections::HashSet<String> =
            reader.values.iter().flatten().map(|value| canonical(value)).collect();
        let only_lists = reader.assertions(Kinds::ALL).all(|(_, keyword)| matches!(keyword.name(), "enum" | "const"));
        let is_lost = |value: &&Json| {
            !(only_lists && listed.contains(&canonical(value)))
                && self.refusal(reader, value).is_some()
                && self.writers.accepts(&writer.set, value)
        };
        let difference = |value: &Json| {
            let (change, keyword) = match kind_of(value).meets(reader.kinds) || reader.values.is_some() {
                true => (Change::Value(Some(value.to_string())), if reader.has("const") { "const" } else { "enum" }),
                false => (Change::Kinds(writer.kinds, reader.kinds), "type"),
            };
            Difference { witness: Some(value.clone()), ..place(change, writer, reader, keyword) }
        };
        values.iter().filter(is_lost).take(20).map(difference).collect()
    }

    pub(super) fn strings(&self, writer: &Merged<'g>, reader: &Merged<'g>) -> Vec<Difference> {
        let (least, most, patterns) = (writer.least("minLength"), writer.most("maxLength"), writer.texts("pattern"));
        let lengths = of_length(least, most);
        // A string of the writer's that `pattern` finds no match in. Long bounds make the search slow, so it first goes without.
        let outside = |pattern: &str| match search(&patterns, &[pattern]) {
            StringSearch::Found(text)
                if !(least..=most.unwrap_or(u64::MAX)).contains(&(text.chars().count() as u64)) =>
            {
                search(&[&patterns[..], &[&lengths]].concat(), &[pattern])
            }
            other => other,
        };
        let mut found = Vec::new();
        let mut require = |keyword: &'static str, pattern: &str, length: Option<u64>| {
            let guesses = match if patterns.is_empty() && length.is_some() {
                StringSearch::Undecided
            } else {
                outside(pattern)
            } {
                StringSearch::NoString => return found.push(place(Change::Reworded(keyword), writer, reader, keyword)),
                StringSearch::Found(text) => vec![string(text)],
                StringSearch::Undecided => Vec::new(),
            };
            let guesses = [guesses, strings(writer, length.as_slice())].concat();
            found.push(self.gap(Change::Limit(keyword), writer, reader, keyword, guesses));
        };
        if let needed = reader.least("minLength")
            && needed > least
        {
            require("minLength", &of_length(needed, None), Some(needed - 1));
        }
        if let Some(allowed) = reader.most("maxLength").filter(|&allowed| most.is_none_or(|most| most > allowed)) {
            require("maxLength", &of_length(0, Some(allowed)), Some(allowed.saturating_add(1)));
        }
        for pattern in reader.texts("pattern").into_iter().filter(|pattern| !patterns.contains(pattern)) {
            require("pattern", pattern, None);
        }
        let is_new = |format: &&str| string_format(format).is_some() && !writer.texts("format").contains(format);
        if reader.texts("format").iter().any(is_new) {
            found.push(self.gap(Change::Limit("format"), writer, reader, "format", vec![string("not valid\\{(")]));
        }
        found
    }

    pub(super) fn numbers(&self, writer: &Merged<'g>, reader: &Merged<'g>) -> Vec<Difference> {
        let is_whole = possible_kinds(writer) == Kinds::INTEGER;
        let (least, most) = if is_whole { writer.integer_range() } else { (None, None) };
        let tightened = |integer: Option<i128>, bound: Option<Bound>| {
            bound.map(|bound| {
                integer.map_or_else(|| (bound.value.clone(), bound.exclusive), |integer| (integer.into(), false))
            })
        };
        let sides = [
            (tightened(least, writer.lower_bound()), reader.lower_bound(), std::cmp::Ordering::Greater),
            (tightened(most, writer.upper_bound()), reader.upper_bound(), std::cmp::Ordering::Less),
        ];
        let mut found = Vec::new();
        for (own, bound, inside) in sides.into_iter().filter_map(|(own, bound, inside)| Some((own, bound?, inside))) {
            let keeps = |(value, exclusive): (Exact, bool)| {
                value.cmp(&bound.value) == inside || (value == bound.value && (exclusive || !bound.exclusive))
            };
            if !own.is_some_and(keeps) {
                let gap =
                    self.gap(Change::Limit(bound.keyword), writer, reader, bound.keyword, around(writer, &bound.value));
                found.push(Difference { reader_span: Some(bound.span), ..gap });
            }
        }
        let own: Vec<Exact> = divisors(writer).into_iter().chain(is_whole.then(|| 1.into())).collect();
        if divisors(reader).iter().any(|divisor| !own.iter().any(|own| own.is_multiple_of(divisor))) {
            let fine = ["0.0000001", "1.0000001"].map(number).to_vec();
            found.push(self.gap(
                Change::Limit("multipleOf"),
                writer,
                reader,
                "multipleOf",
                [numbers(writer), fine].concat(),
            ));
        }
        found
    }
}
