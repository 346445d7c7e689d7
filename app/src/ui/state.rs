//! Ways to show a state. A colour always comes with a word.

use drover_model::{Problem, units};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Erase, Glyph, Group, Icon, Note, Prose, Span};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tone {
    Plain,
    Busy,
    Good,
    Warn,
    Bad,
}

impl Tone {
    /// `component`'s classes, in this tone.
    pub fn on(self, component: &str) -> String {
        let tone = match self {
            Self::Plain => "tone-plain",
            Self::Busy => "tone-busy",
            Self::Good => "tone-good",
            Self::Warn => "tone-warn",
            Self::Bad => "tone-bad",
        };
        format!("{component} {tone}")
    }

    pub fn icon(self) -> Icon {
        match self {
            Self::Plain => Icon::Info,
            Self::Busy => Icon::Working,
            Self::Good => Icon::Done,
            Self::Warn => Icon::Warning,
            Self::Bad => Icon::Failed,
        }
    }
}

#[component]
pub(crate) fn Badge(tone: Tone, #[prop(into)] word: String) -> AnyView {
    view! { <span class=tone.on("badge")>{word}</span> }.into_any()
}

/// A badge over its cause, if it has one.
#[component]
pub(crate) fn Reasoned(tone: Tone, #[prop(into)] word: String, #[prop(into)] cause: String) -> AnyView {
    view! { <Group class="reasoned"><Badge tone word /> <Note text=cause /></Group> }.erase()
}

#[component]
pub(crate) fn Tile(tone: Tone, icon: Icon) -> AnyView {
    view! { <span class=tone.on("tile")><Glyph icon /></span> }.into_any()
}

/// A coloured icon that begins a line of text.
#[component]
pub(crate) fn Mark(tone: Tone, icon: Icon) -> AnyView {
    view! { <span class=tone.on("toned mt-0.5 flex-none")><Glyph icon /></span> }.into_any()
}

#[component]
pub(crate) fn Callout(
    tone: Tone,
    #[prop(into)] title: String,
    #[prop(optional, into)] detail: String,
) -> AnyView {
    view! {
        <div class=tone.on("callout")>
            <Glyph icon=tone.icon() />
            <div class="min-w-0">
                <p class="font-medium"><Prose text=title /></p>
                <Note text=detail />
            </div>
        </div>
    }
    .into_any()
}

#[component]
pub(crate) fn ProblemCallout<'a>(tone: Tone, problem: &'a Problem) -> AnyView {
    view! { <Callout tone title=&problem.message detail=&problem.remedy /> }.erase()
}

#[component]
pub(crate) fn Meter(tone: Tone, #[prop(into)] label: String, part: u64, whole: u64) -> AnyView {
    let percent = if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 100.0).min(100.0) };
    view! {
        <span class=tone.on("meter") role="progressbar" aria-label=label aria-valuenow=format!("{percent:.0}")>
            <span style=format!("width:{percent:.1}%")></span>
        </span>
    }
    .into_any()
}

/// How many bytes have been copied, in words and as a bar.
#[component]
pub(crate) fn Copied(#[prop(into)] label: String, done: u64, total: u64) -> AnyView {
    view! {
        <Group class="grid min-w-36 gap-1.5">
            <Span class="figure text-[13px] text-muted" text=format!("{} of {}", units::bytes(done), units::bytes(total)) />
            <Meter tone=Tone::Busy label part=done whole=total />
        </Group>
    }
    .erase()
}
