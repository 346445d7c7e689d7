//! What the panel says about the last action: a toast, or a mistake beside its field.

use leptos::prelude::*;

use super::{Reply, Submission};
use crate::refusal::Refusal;

#[derive(Clone, Copy)]
pub(crate) struct Feedback {
    pub reply: RwSignal<Option<Reply>>,
    /// Each wrong field's name, and what is wrong with it.
    mistakes: RwSignal<Vec<(String, String)>>,
    entered: StoredValue<Option<Vec<(String, String)>>>,
}

pub(crate) fn use_feedback() -> Feedback {
    expect_context()
}

impl Feedback {
    pub(crate) fn new(submission: Option<Submission>) -> Self {
        let feedback = Self {
            reply: RwSignal::default(),
            mistakes: RwSignal::default(),
            entered: StoredValue::default(),
        };
        if let Some(Submission { reply, entered }) = submission {
            feedback.entered.set_value(entered);
            feedback.show(reply);
        }
        feedback
    }

    pub(crate) fn show(self, reply: Reply) {
        match reply {
            Err(Refusal { field: Some(field), message, .. }) => self.mark(&field, Some(message)),
            reply => self.reply.set(Some(reply)),
        }
    }

    pub(crate) fn mark(self, field: &str, mistake: Option<String>) {
        self.mistakes.update(|mistakes| {
            mistakes.retain(|(name, _)| name != field);
            mistakes.extend(mistake.map(|text| (field.into(), text)));
        });
    }

    pub(crate) fn mistake(self, field: &str) -> Option<String> {
        self.mistakes.read().iter().find(|(name, _)| name == field).map(|(_, text)| text.clone())
    }

    /// Whether the page shows a form again, after it was sent without the bundle and refused.
    pub(crate) fn came_back(self) -> bool {
        self.entered.read_value().is_some()
    }

    /// What such a form had in `field`.
    pub(crate) fn entered(self, field: &str) -> Option<Vec<String>> {
        let entered = self.entered.read_value();
        Some(
            entered
                .as_ref()?
                .iter()
                .filter(|(name, _)| name == field)
                .map(|(_, text)| text.clone())
                .collect(),
        )
    }

    /// Forgets the form, once its dialog has closed.
    #[cfg(feature = "hydrate")]
    pub(crate) fn forget_form(self) {
        self.entered.set_value(None);
        self.mistakes.set(Vec::new());
    }

    #[cfg(not(feature = "hydrate"))]
    pub(crate) fn submit(self, _: leptos::ev::SubmitEvent) {}
}
