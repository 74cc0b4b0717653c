//! Makes up documents. It guesses freely, and the validator keeps the guesses that are valid.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use jsonschema_regex::{StringSearch, string_matching, to_rust_regex};

use super::canonical;
use super::graph::Keyword;
use super::merged::Merged;
use super::{Exact, Graph, JsonSchema, Kinds, NodeId, Set, Validator};
use crate::json::{Json, Member, Value, array, number, object, string};

/// The longest string or array that is made up.
const LONGEST: u64 = 100_000;

/// The deepest that a made-up value is.
const DEEPEST: usize = 60;

/// Branches and optional properties that are tried for one value.
const WIDEST: usize = 32;

const FORMATS: [(&str, &str); 15] = [
    ("date-time", "2024-01-15T09:30:00Z"),
    ("date", "2024-01-15"),
    ("time", "09:30:00Z"),
    ("duration", "P1D"),
    ("uuid", "0190a6f3-7c1e-7d2a-9b4f-3e5d6c7b8a90"),
    ("email", "name@example.com"),
    ("hostname", "example.com"),
    ("ipv4", "192.0.2.1"),
    ("ipv6", "2001:db8::1"),
    ("uri", "https://example.com/"),
    ("iri", "https://example.com/"),
    ("uri-reference", "/path"),
    ("iri-reference", "/path"),
    ("json-pointer", "/path"),
    ("relative-json-pointer", "0"),
];

pub(super) struct Sampler<'g> {
    graph: &'g Graph,
    validators: RefCell<HashMap<Set, Rc<Result<Validator, String>>>>,
    /// `None` also stands for one that is being worked out, which ends recursion.
    smallest: RefCell<HashMap<Set, Option<Json>>>,
    depth: std::cell::Cell<usize>,
}

impl<'g> Sampler<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self { graph, validators: RefCell::default(), smallest: RefCell::default(), depth: 0.into() }
    }

    fn validator(&self, set: &Set) -> Rc<Result<Validator, String>> {
        let build = || Rc::new(Validator::new(&set.bundle(self.graph).to_string()));
        Rc::clone(self.validators.borrow_mut().entry(set.clone()).or_insert_with(build))
    }

    /// Why a producer may not write `json`, if it may not.
    pub fn violation(&self, set: &Set, json: &Json) -> Option<String> {
        match &*self.validator(set) {
            Ok(validator) => validator.check(json.to_string().as_bytes()).err().map(|violation| violation.to_string()),
            Err(cause) => Some(cause.clone()),
        }
    }

    /// Why a consumer refuses `json`, if it does.
    pub fn refusal(&self, set: &Set, json: &Json) -> Option<String> {
        match &*self.validator(set) {
            Ok(validator) => validator.receive(&json.to_string()).err().map(|violation| violation.to_string()),
            Err(cause) => Some(cause.clone()),
        }
    }

    pub fn accepts(&self, set: &Set, json: &Json) -> bool {
        self.violation(set, json).is_none()
    }

    /// A value with no more than it needs.
    pub fn smallest(&self, merged: &Merged<'g>) -> Option<Json> {
        if let Some(known) = self.smallest.borrow().get(&merged.set) {
            return known.clone();
        }
        if self.depth.get() > DEEPEST {
            return None;
        }
        self.smallest.borrow_mut().insert(merged.set.clone(), None);
        self.depth.set(self.depth.get() + 1);
        let valid = |wide: bool| self.guesses(merged, wide).into_iter().find(|guess| self.accepts(&merged.set, guess));
        let found = valid(false).or_else(|| valid(true));
        self.depth.set(self.depth.get() - 1);
        self.smallest.borrow_mut().insert(merged.set.clone(), found.clone());
        found
    }

    /// Values that may be in `merged`, simplest first, and as unlike one another as is cheap.
    pub fn variety(&self, merged: &Merged<'g>) -> Vec<Json> {
        self.guesses(merged, true)
    }

    /// A value with its optional properties too, down to `depth`.
    fn fullest(&self, merged: &Merged<'g>, depth: usize) -> Option<Json> {
        let filled = |branch: &Merged<'g>| {
            let member = |name: &'g str| Some((name, self.fullest(&branch.property(name), depth - 1)?));
            if branch.kinds.meets(Kinds::OBJECT) && branch.has("properties") {
                Some(object(branch.names().into_iter().filter_map(member)))
            } else {
                self.fullest(&branch.item(0), depth - 1).filter(|_| branch.has("items")).map(|item| array([item]))
            }
        };
        let full = (depth > 0)
            .then(|| self.branches(merged, 0).iter().filter_map(filled).find(|full| self.accepts(&merged.set, full)));
        full.flatten().or_else(|| self.smallest(merged))
    }

    /// `merged`, split along its choices, deferred ones too.
    fn branches(&self, merged: &Merged<'g>, depth: usize) -> Vec<Merged<'g>> {
        let open = Merged { set: Set { deferred: Vec::new(), ..merged.set.clone() }, ..merged.clone() };
        let Some(&choice) = open.choices().first().filter(|_| depth < 24) else { return vec![open] };
        let branches = open.split(choice).into_iter().filter(|branch| !branch.kinds.is_empty());
        branches.flat_map(|branch| self.branches(&branch, depth + 1)).take(WIDEST).collect()
    }

    fn guesses(&self, merged: &Merged<'g>, wide: bool) -> Vec<Json> {
        let of_branch = |branch: Merged<'g>| -> Vec<Json> {
            if let Some(values) = &branch.values {
                return values.iter().copied().cloned().collect();
            }
            let mut kinds: Vec<Kinds> = branch.kinds.each().collect();
            kinds.sort_by_key(|&kind| kind != Kinds::OBJECT || !branch.has("properties"));
            let of_kind = |kind: Kinds| match kind {
                Kinds::NULL => vec![Value::Null.into()],
                Kinds::BOOLEAN => vec![Value::Bool(true).into(), Value::Bool(false).into()],
                Kinds::STRING => strings(&branch, &[]),
                Kinds::ARRAY => self.arrays(&branch, wide),
                Kinds::OBJECT => self.objects(&branch, wide),
                _ => numbers(&branch),
            };
            kinds.into_iter().flat_map(of_kind).collect()
        };
        self.branches(merged, 0).into_iter().flat_map(of_branch).collect()
    }

    fn objects(&self, merged: &Merged<'g>, wide: bool) -> Vec<Json> {
        let Some(least) = self.required_members(merged, None) else { return Vec::new() };
        let (required, mut full) = (merged.required(), least.clone());
        let mut all = vec![least.clone()];
        let invented: Vec<String> =
            (1..=merged.least("minProperties").clamp(1, 100)).map(|count| format!("key{count}")).collect();
        let optional = merged
            .names()
            .into_iter()
            .chain(invented.iter().map(String::as_str))
            .filter(|name| wide && !required.contains(name));
        for member in
            optional.filter_map(|name| Some(Member::new(name, self.smallest(&merged.property(name))?))).take(WIDEST * 4)
        {
            all.push([least.as_slice(), std::slice::from_ref(&member)].concat());
            full.push(member);
            all.push(full.clone());
        }
        all.sort_by_key(Vec::len);
        all.into_iter().map(|members| Value::Object(members).into()).collect()
    }

    fn required_members(&self, merged: &Merged<'g>, except: Option<&str>) -> Option<Vec<Member>> {
        let member = |name: &str| {
            let value = if Some(name) == except { Value::Null.into() } else { self.smallest(&merged.property(name))? };
            Some(Member::new(name, value))
        };
        merged.required().into_iter().map(member).collect()
    }

    /// A smallest object of `merged` whose property `name` is `value`.
    pub fn object_with(&self, merged: &Merged<'g>, name: &str, value: &Json) -> Option<Json> {
        let with = |mut members: Vec<Member>| {
            match members.iter_mut().find(|member| member.key == name) {
                Some(member) => member.json = value.clone(),
                None => members.push(Member::new(name, value.clone())),
            }
            Some(Json::from(Value::Object(members))).filter(|object| self.accepts(&merged.set, object))
        };
        let members = |json: Json| if let Value::Object(members) = json.value { Some(members) } else { None };
        self.required_members(merged, Some(name))
            .and_then(with)
            .or_else(|| self.variety(merged).into_iter().filter_map(members).find_map(with))
    }

    fn arrays(&self, merged: &Merged<'g>, wide: bool) -> Vec<Json> {
        let least = merged.least("minItems");
        let lengths =
            [least, least.saturating_add(1), least.saturating_add(2)].into_iter().take(if wide { 3 } else { 1 });
        let contained = self.contained(merged);
        let completed = |items: Vec<Json>| {
            [items.clone(), [items, contained.clone()].concat()].into_iter().take(if contained.is_empty() {
                1
            } else {
                2
            })
        };
        lengths.filter_map(|length| self.items(merged, length)).flat_map(completed).map(array).collect()
    }

    /// The items that each `contains` asks for.
    fn contained(&self, merged: &Merged<'g>) -> Vec<Json> {
        let item = |&node: &NodeId| {
            self.smallest(
                &self.graph.merge(Set::of(merged.item(merged.prefix_length()).set.nodes.into_iter().chain([node]))),
            )
        };
        let each = merged.all("contains").flat_map(Keyword::list).filter_map(item);
        each.flat_map(|item| std::iter::repeat_n(item, merged.least("minContains").clamp(1, 100) as usize)).collect()
    }

    /// `length` items of `merged`.
    pub fn items(&self, merged: &Merged<'g>, length: u64) -> Option<Vec<Json>> {
        let (prefix, mut seen) = (merged.prefix_length(), std::collections::HashSet::new());
        let rest = std::cell::LazyCell::new(|| merged.item(prefix));
        let item = |index: usize| {
            let own = (index < prefix).then(|| merged.item(index));
            let values = own.as_ref().unwrap_or_else(|| &rest);
            if !merged.wants_unique_items() {
                return self.smallest(values);
            }
            let others = [string(format!("text{index}")), number(index)];
            let guesses = self
                .smallest(values)
                .into_iter()
                .chain(others)
                .chain(std::iter::once_with(|| self.variety(values)).flatten());
            guesses.into_iter().find(|guess| self.accepts(&values.set, guess) && seen.insert(canonical(guess)))
        };
        (0..Some(length).filter(|&length| length <= LONGEST)? as usize).map(item).collect()
    }

    /// A smallest array of `merged` whose item at `index` is `value`.
    pub fn array_with(&self, merged: &Merged<'g>, index: usize, value: &Json) -> Option<Json> {
        let length = merged.least("minItems").max(index as u64 + 1);
        let mut items = if length == 1 { vec![value.clone()] } else { self.items(merged, length)? };
        items[index] = value.clone();
        [array(items.clone()), array([items, self.contained(merged)].concat())]
            .into_iter()
            .find(|array| self.accepts(&merged.set, array))
    }
}

/// A shortest string that all of `matching` find a match in, and none of `failing`.
pub(super) fn search(matching: &[&str], failing: &[&str]) -> StringSearch {
    let translate = |all: &[&str]| {
        all.iter().map(|source| Ok(to_rust_regex(source)?.into_owned())).collect::<Result<Vec<String>, ()>>()
    };
    let (Ok(matching), Ok(failing)) = (translate(matching), translate(failing)) else { return StringSearch::Undecided };
    string_matching(
        &matching.iter().map(String::as_str).collect::<Vec<_>>(),
        &failing.iter().map(String::as_str).collect::<Vec<_>>(),
    )
}

/// A pattern for strings of these lengths.
pub(super) fn of_length(least: u64, most: Option<u64>) -> String {
    format!(r"^[\s\S]{{{least},{}}}$", most.map(|most| most.to_string()).unwrap_or_default())
}

/// Strings that may be in `merged`, among them some of each of `lengths`.
pub(super) fn strings(merged: &Merged<'_>, lengths: &[u64]) -> Vec<Json> {
    let (formats, patterns, least) = (merged.texts("format"), merged.texts("pattern"), merged.least("minLength"));
    let mut seeds: Vec<String> =
        FORMATS.iter().filter(|(name, _)| formats.contains(name)).map(|(_, text)| (*text).to_owned()).collect();
    seeds.extend(patterns.iter().filter_map(|source| jsonschema_regex::pattern_example(source)));
    seeds.extend(["text", "other text", "a", ""].map(str::to_owned));
    let mut texts = seeds.clone();
    for &length in [least].iter().chain(lengths).filter(|&&length| length <= LONGEST) {
        let resize = |seed: &String| {
            seed.chars().chain(std::iter::repeat(seed.chars().last().unwrap_or('a'))).take(length as usize).collect()
        };
        texts.extend(seeds.iter().map(resize));
        let exactly = of_length(length, None);
        if !patterns.is_empty()
            && let StringSearch::Found(text) = search(&[&patterns[..], &[&exactly]].concat(), &[])
        {
            texts.push(text);
        }
    }
    texts.into_iter().map(string).collect()
}

/// Numbers at and around the bounds of `merged`, and multiples of its divisor near them.
pub(super) fn numbers(merged: &Merged<'_>) -> Vec<Json> {
    let bounds: Vec<Exact> =
        merged.lower_bound().into_iter().chain(merged.upper_bound()).map(|bound| bound.value).collect();
    let mut all: Vec<Json> = [1, 0, 2, 3, -1].map(number).into();
    all.extend(bounds.iter().flat_map(|bound| around(merged, bound)).chain(around(merged, &Exact::default())));
    if let [lower, upper] = &bounds[..] {
        all.extend(
            Some(lower.approximate().midpoint(upper.approximate())).filter(|middle| middle.is_finite()).map(number),
        );
    }
    all
}

/// Numbers just on either side of `point` that may be in `merged`.
pub(super) fn around(merged: &Merged<'_>, point: &Exact) -> Vec<Json> {
    let mut all = vec![number(point)];
    let steps = [0, 1, -1, 2, -2];
    all.extend(steps.iter().filter_map(|&step| point.floor()?.checked_add(step)).map(number));
    let mut floats = [0.5, -0.5, 0.001, -0.001].map(|step| point.approximate() + step).to_vec();
    for divisor in merged.all("multipleOf").filter_map(Keyword::number).map(|divisor| divisor.approximate()) {
        floats.extend(steps.map(|step| ((point.approximate() / divisor).floor() + step as f64) * divisor));
    }
    // Twelve digits leave out the error of binary arithmetic.
    let rounded =
        floats.into_iter().filter(|float| float.is_finite()).map(|float| Exact::parse(&format!("{float:.12e}")));
    all.into_iter().chain(rounded.map(number)).collect()
}

impl JsonSchema {
    /// A valid document with no more than it needs, if one can be made up.
    pub fn smallest(&self) -> Option<Json> {
        Sampler::new(&self.graph).smallest(&self.graph.merge(Set::of([self.root])))
    }

    /// A valid document with its optional properties too, if one can be made up.
    pub fn fullest(&self) -> Option<Json> {
        Sampler::new(&self.graph).fullest(&self.graph.merge(Set::of([self.root])), 4)
    }
}
