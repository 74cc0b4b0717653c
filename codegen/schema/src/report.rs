//! What one run has read and found, and how that is shown to people and to CI.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde_json::json;

use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::source::{Sources, Span};

/// The files of one run, and their problems.
#[derive(Debug, Default)]
pub struct Report {
    /// Every file read.
    pub sources: Sources,
    /// Every problem found.
    pub diagnostics: Diagnostics,
}

impl Report {
    /// Takes the problems found so far, in order, ready to show.
    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.diagnostics).into_sorted().into_iter().map(Entry::from).collect()
    }
}

/// A diagnostic or a finding, as shown.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Whether it fails the run.
    pub severity: Severity,
    /// Its stable name.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
    /// Where it is.
    pub span: Span,
    /// A second place, and its part in the matter.
    pub related: Option<(Span, &'static str)>,
    /// Further lines, each under a heading.
    pub notes: Vec<(&'static str, String)>,
    /// What to do.
    pub fix: String,
}

impl From<Diagnostic> for Entry {
    fn from(Diagnostic { span, severity, code, message, fix, related }: Diagnostic) -> Self {
        Self { severity, code: code.name(), message, span, related, notes: Vec::new(), fix }
    }
}

impl Entry {
    /// In the manner of rustc, with the source lines.
    pub fn human(&self, sources: &Sources) -> String {
        let snippet = |span: Span, kind: AnnotationKind, label: Option<&'static str>| {
            let place = sources.locate(span);
            // Only the first line of a long value is shown.
            let start = place
                .source_line
                .char_indices()
                .nth(place.column - 1)
                .map_or(place.source_line.len(), |(offset, _)| offset);
            let marked = start..place.source_line.len().min(start + span.range().len());
            Snippet::source(place.source_line)
                .line_start(place.line)
                .path(place.path.display().to_string())
                .annotation(kind.span(marked).label(label))
        };
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let notes = self.notes.iter().map(|(heading, text)| (*heading, text)).chain([("fix", &self.fix)]);
        let group = Group::with_title(level.primary_title(&self.message).id(self.code))
            .element(snippet(self.span, AnnotationKind::Primary, None))
            .elements(self.related.map(|(span, label)| snippet(span, AnnotationKind::Context, Some(label))))
            .elements(notes.map(|(heading, text)| Level::NOTE.with_name(heading).message(text)));
        Renderer::plain().render(&[group])
    }

    /// On one line, as compilers of old wrote it.
    pub fn brief(&self, sources: &Sources) -> String {
        format!("{}: [{}] {}; {}", sources.locate(self.span), self.code, self.message, self.fix)
            .replace(char::is_control, " ")
    }

    /// As a GitHub Actions annotation.
    pub fn github(&self, sources: &Sources) -> String {
        let escape = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let place = sources.locate(self.span);
        let file = escape(&place.path.display().to_string()).replace(':', "%3A").replace(',', "%2C");
        let related = self.related.map(|(span, label)| format!("{label}: {}", sources.locate(span)));
        let notes = self.notes.iter().map(|(heading, text)| format!("{heading}: {text}"));
        let lines: Vec<String> = [self.message.clone()]
            .into_iter()
            .chain(related)
            .chain(notes)
            .chain([format!("fix: {}", self.fix)])
            .collect();
        format!(
            "::{} file={file},line={},col={},title={}::{}",
            self.severity.name(),
            place.line,
            place.column,
            self.code,
            escape(&lines.join("\n"))
        )
    }

    /// As a JSON object.
    pub fn json(&self, sources: &Sources) -> serde_json::Value {
        let mut object = place_json(sources, self.span);
        object["severity"] = self.severity.name().into();
        object["code"] = self.code.into();
        object["message"] = self.message.as_str().into();
        object["fix"] = self.fix.as_str().into();
        if let Some((span, _)) = self.related {
            object["related"] = place_json(sources, span);
        }
        object
    }
}

/// `entries` for people, with a blank line between.
pub fn human(entries: &[Entry], sources: &Sources) -> String {
    entries.iter().map(|entry| entry.human(sources)).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn place_json(sources: &Sources, span: Span) -> serde_json::Value {
    let place = sources.locate(span);
    // A minified schema is one line, which would be repeated for every problem in it.
    let source_line: String = place.source_line.chars().take(1000).collect();
    json!({ "file": place.path.display().to_string(), "line": place.line, "column": place.column, "source_line": source_line })
}
