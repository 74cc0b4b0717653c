//! Which changes a schema allows.

/// A compatibility level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// As `FullTransitive`, and no field is removed, renamed or retyped.
    #[default]
    Additive,
    /// New consumers read events of the last revision.
    Backward,
    /// New consumers read events of every revision.
    BackwardTransitive,
    /// Consumers of the last revision read new events.
    Forward,
    /// Consumers of every revision read new events.
    ForwardTransitive,
    /// Both ways, with the last revision.
    Full,
    /// Both ways, with every revision.
    FullTransitive,
    /// Anything goes.
    None,
}

impl Level {
    /// Every level.
    pub const ALL: [Self; 8] = [
        Self::Additive,
        Self::Backward,
        Self::BackwardTransitive,
        Self::Forward,
        Self::ForwardTransitive,
        Self::Full,
        Self::FullTransitive,
        Self::None,
    ];

    /// The name that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Additive => "additive",
            Self::Backward => "backward",
            Self::BackwardTransitive => "backward-transitive",
            Self::Forward => "forward",
            Self::ForwardTransitive => "forward-transitive",
            Self::Full => "full",
            Self::FullTransitive => "full-transitive",
            Self::None => "none",
        }
    }

    /// Whether new consumers must read old events.
    pub fn is_backward(self) -> bool {
        !matches!(self, Self::Forward | Self::ForwardTransitive | Self::None)
    }

    /// Whether old consumers must read new events.
    pub fn is_forward(self) -> bool {
        !matches!(self, Self::Backward | Self::BackwardTransitive | Self::None)
    }

    /// Whether every revision counts, and not only the last.
    pub fn is_transitive(self) -> bool {
        matches!(self, Self::Additive | Self::BackwardTransitive | Self::ForwardTransitive | Self::FullTransitive)
    }
}
