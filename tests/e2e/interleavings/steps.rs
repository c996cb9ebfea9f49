//! What a case is made of.

use std::fmt;

/// How many calls of one org can run at once.
pub const SLOTS: usize = 2;
pub const MEMBERS: usize = 3;
/// How many origins the server's URL can be at.
pub const ORIGINS: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The org's own MCP server, which a case edits and deletes.
    Server,
    /// A plugin that every org shares, and that follows a [`Script`].
    Plugin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Price {
    Free,
    Upfront,
    OnSuccess,
}

impl Price {
    pub const ALL: [Self; 3] = [Self::Free, Self::Upfront, Self::OnSuccess];

    /// Each source has one tool at each price, under this name.
    pub fn tool_name(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::Upfront => "upfront",
            Self::OnSuccess => "on-success",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tool {
    pub source: Source,
    pub price: Price,
}

impl Tool {
    pub fn all_of(source: Source) -> impl Iterator<Item = Self> {
        Price::ALL
            .into_iter()
            .map(move |price| Self { source, price })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::all_of(Source::Server).chain(Self::all_of(Source::Plugin))
    }

    pub fn is_priced(self) -> bool {
        self.price != Price::Free
    }

    pub fn name(self) -> String {
        let install = match self.source {
            Source::Server => "server",
            Source::Plugin => "shop",
        };
        format!("{install}_{}", self.price.tool_name())
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name())
    }
}

/// What a tool does when it runs. The server's tools can only `Post`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Script {
    Post,
    /// Posts, and fails as soon as a second request, sent beside the first, gets 401.
    PostBesideRefusal,
    /// Writes its state, and then fails on a 401.
    WriteThenRefusal,
    /// Makes a request, which the upstream can hold, and then a nested call.
    PauseThenCall(Tool),
}

/// What a member wants done. A repeat sends the same order again.
#[derive(Debug, Clone, Copy)]
pub struct Order {
    pub number: usize,
    pub member: usize,
    pub tool: Tool,
    pub script: Script,
    pub idempotency_key: Option<usize>,
    pub payment: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Rest,
    /// Cancels with a notification.
    LegacyMcp,
    /// Cancels by hanging up.
    ModernMcp,
}

/// Where a call is kept until it is released.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    Nowhere,
    Facilitator,
    Upstream,
}

/// How the upstream ends the request that does a call's work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Success,
    Unauthorized,
    ServerError,
    DroppedConnection,
}

/// One attempt at an order.
#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub number: usize,
    pub order: Order,
    pub transport: Transport,
    pub hold: Hold,
    pub ending: Ending,
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let order = self.order;
        write!(
            formatter,
            "Call {}: member {} sends order {} to {:?} ({:?}) over {:?}",
            self.number, order.member, order.number, order.tool, order.script, self.transport
        )?;
        if let Some(key) = order.idempotency_key {
            write!(formatter, ", key {key}")?;
        }
        if let Some(payment) = order.payment {
            write!(formatter, ", payment {payment}")?;
        }
        if self.hold != Hold::Nowhere {
            write!(formatter, ", held at the {:?}", self.hold)?;
        }
        if self.ending != Ending::Success {
            write!(formatter, ", ending in {:?}", self.ending)?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Action {
    Call(Call),
    Cancel {
        call: usize,
    },
    Release {
        call: usize,
    },
    Revoke {
        member: usize,
    },
    Deactivate(Tool),
    Activate(Tool),
    /// Gives the server a new URL with a secret of its own, and makes it again if it was deleted.
    Edit {
        origin: usize,
    },
    Delete,
    Rollback,
    Refresh,
    /// Starts a refresh whose listing the upstream holds.
    BeginSlowRefresh,
    EndSlowRefresh,
}

#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub action: Action,
    /// The next step follows at once, and races the calls that are under way.
    pub is_hurried: bool,
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.action {
            Action::Call(call) => write!(formatter, "{call}")?,
            action => write!(formatter, "{action:?}")?,
        }
        if self.is_hurried {
            formatter.write_str(", hurried")?;
        }
        Ok(())
    }
}
