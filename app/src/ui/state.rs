//! Ways to show a state. A colour always comes with a word.

use drover_model::Problem;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Icon, icon, when};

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

pub(crate) fn badge(tone: Tone, word: &str) -> AnyView {
    view! { <span class=tone.on("badge")>{word.to_owned()}</span> }.into_any()
}

pub(crate) fn tile(tone: Tone, symbol: Icon) -> AnyView {
    view! { <span class=tone.on("tile")>{icon(symbol)}</span> }.into_any()
}

pub(crate) fn mark(tone: Tone, symbol: Icon) -> AnyView {
    view! { <span class=tone.on("toned mt-0.5 flex-none")>{icon(symbol)}</span> }.into_any()
}

pub(crate) fn callout(tone: Tone, title: &str, detail: &str) -> AnyView {
    view! {
        <div class=tone.on("callout")>
            {icon(tone.icon())}
            <div class="min-w-0">
                <p class="font-medium">{prose(title)}</p>
                {(!detail.is_empty()).then(|| note(detail))}
            </div>
        </div>
    }
    .into_any()
}

pub(crate) fn problem(tone: Tone, problem: &Problem) -> AnyView {
    callout(tone, &problem.message, &problem.remedy)
}

pub(crate) fn meter(tone: Tone, label: &str, part: u64, whole: u64) -> AnyView {
    let percent = if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 100.0).min(100.0) };
    view! {
        <span class=tone.on("meter") role="progressbar" aria-label=label.to_owned() aria-valuenow=format!("{percent:.0}")>
            <span style=format!("width:{percent:.1}%")></span>
        </span>
    }
    .into_any()
}

pub(crate) fn text(text: &str) -> AnyView {
    text.to_owned().into_any()
}

pub(crate) fn span(class: &'static str, text: &str) -> AnyView {
    view! { <span class=class>{text.to_owned()}</span> }.into_any()
}

pub(crate) fn name(name: &str) -> AnyView {
    span("name", name)
}

pub(crate) fn muted(text: &str) -> AnyView {
    span("text-muted", text)
}

pub(crate) fn figure(text: &str) -> AnyView {
    span("figure whitespace-nowrap", text)
}

pub(crate) fn paragraph(text: &str) -> AnyView {
    view! { <p>{text.to_owned()}</p> }.into_any()
}

/// A line of small print under something.
pub(crate) fn note(text: &str) -> AnyView {
    view! { <p class="text-[13px] text-muted">{prose(text)}</p> }.into_any()
}

/// Small print whose digits change in place.
pub(crate) fn reading(text: &str) -> AnyView {
    view! { <p class="figure text-[13px] text-muted">{text.to_owned()}</p> }.into_any()
}

/// A sentence from the engine, which quotes commands in backticks.
pub(crate) fn prose(sentence: &str) -> AnyView {
    let parts: Vec<_> = sentence.split('`').collect();
    if parts.len() == 1 || parts.len() % 2 == 0 {
        return text(sentence);
    }
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => when(!part.is_empty(), || text(part)),
        _ => view! { <code>{part.to_owned()}</code> }.into_any(),
    };
    parts.into_iter().enumerate().map(part).collect::<Vec<_>>().into_any()
}
