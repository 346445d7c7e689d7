//! A dialog whose words and fields the server has chosen.

use leptos::prelude::*;

use crate::screen::{Input, Question, Screen};
use crate::ui::*;

pub(super) fn dialog(screen: &Screen, asked: &Question) -> AnyView {
    let listed = asked.facts.iter().map(|(label, value)| (label.as_str(), text(value))).collect();
    let mut body = vec![
        when(!asked.about.is_empty(), || paragraph(&asked.about)),
        maybe(asked.warning.as_ref(), |(consequence, detail)| callout(Tone::Warn, consequence, detail)),
        when(!asked.facts.is_empty(), || facts(listed)),
    ];
    body.extend(asked.inputs.iter().map(input));
    let confirm = Button::new(&asked.confirm);
    question(
        &screen.here,
        &asked.title,
        body,
        asked.verb,
        if asked.is_grave { confirm.danger() } else { confirm.primary() },
    )
}

pub(super) fn input(input: &Input) -> AnyView {
    let Input { label, name, value, hint, choices, is_checkbox, is_required } = input.clone();
    let name = format!("form[fields][{name}]");
    if is_checkbox {
        return view! {
            <label class="flex gap-2.5">
                <input class="mt-0.5" type="checkbox" name=name value="true" checked=!value.is_empty() required=is_required />
                {group("grid text-[13px]", vec![span("font-medium", &label), muted(&hint)])}
            </label>
        }
        .into_any();
    }
    let control = if choices.is_empty() {
        let kind = if label.is_empty() { "hidden" } else { "text" };
        view! { <input class="field w-full" type=kind name=name value=value placeholder=hint required=is_required autocomplete="off" spellcheck="false" /> }
            .into_any()
    } else {
        let option = |(choice, words): (String, String)| {
            let is_chosen = choice == value;
            view! { <option value=choice selected=is_chosen>{words}</option> }.into_any()
        };
        view! { <select class="field w-full" name=name>{choices.into_iter().map(option).collect::<Vec<_>>()}</select> }.into_any()
    };
    if label.is_empty() {
        return control;
    }
    view! { <label class="grid gap-1.5">{span("text-[13px] font-medium", &label)}{control}</label> }
        .into_any()
}
