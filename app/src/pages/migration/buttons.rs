//! What an admin can do about a move.

use drover_model::migration::Accept;
use drover_model::rights::Right;
use drover_model::view::MigrationView;
use drover_model::{Migration, Phase};
use leptos::prelude::*;

use crate::actions::moves::RetryMove;
use crate::live::lacks;
use crate::ui::*;
use crate::widgets::NextStepButton;

#[component]
pub(super) fn MoveButtons<'a>(view: &'a MigrationView) -> AnyView {
    let (record @ Migration { meta, spec, status, .. }, actions) = (&view.migration, &view.actions);
    let (key, namespace) = (meta.key(), &meta.namespace);
    let cancel = actions.cancel.then(|| {
        let label = format!("Cancel {}", record.operation().noun());
        view! { <Button label unless=lacks(Right::Control, namespace) does=ask("cancel", &key.to_string()) /> }
    });
    // The failed move holds the workload's lock, so it is cancelled first.
    let can_go_elsewhere =
        actions.cancel && status.phase == Phase::Failed && !record.operation().reads_earlier_copy();
    let elsewhere = can_go_elsewhere.then(|| {
        let (key, workload) = (key.to_string(), format!("{namespace}/{}", spec.workload));
        let does = change(move |here| here.asking("cancel", &key).with("then", &workload));
        let unless = lacks(Right::Control, namespace).or(lacks(Right::Move, namespace));
        view! { <Button label="Choose another node" unless does /> }
    });
    // A claim keeps its name through a move, which a pod need not.
    let move_back = status.volumes.first().filter(|_| actions.move_back).map(|volume| {
        let (claim, source) =
            (format!("{namespace}/pvc/{}", volume.claim_after()), status.source_node.clone());
        let does = change(move |here| here.asking("move", &claim).with("to", &source));
        view! { <Button label="Move back" icon=Icon::Back unless=lacks(Right::Move, namespace) does /> }
    });
    let obstacle =
        status.failure.as_ref().filter(|_| actions.retry).and_then(|failure| Accept::of(&failure.problem));
    let accept = obstacle.map(|obstacle| {
        let does = call(RetryMove { migration: key.to_string(), accept: Some(obstacle) });
        view! { <Button label=format!("Accept {} and retry", obstacle.word()) unless=lacks(Right::Control, namespace) does /> }
    });
    view! { {cancel} {elsewhere} {move_back} {accept} <NextStepButton migration=&key actions /> }.erase()
}
