//! The root component and the routes.

use drover_model::declared::Resource::{Microservice, NfsVolume};
use jiff::Timestamp;
use leptos::prelude::*;
use leptos_meta::{Title, provide_meta_context};
use leptos_router::components::{Outlet, ParentRoute, Route, Router, Routes};
use leptos_router::path;
use serde::{Deserialize, Serialize};

use crate::actions::Submission;
use crate::actions::feedback::Feedback;
use crate::frame::Frame;
use crate::live::{Connection, lean};
use crate::pages::*;

/// What the server hands to the first render.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Opening {
    #[serde(deserialize_with = "lean::field")]
    pub now: Timestamp,
    #[serde(deserialize_with = "lean::field")]
    pub submission: Option<Submission>,
    /// Names this build's bundle.
    pub build: String,
}

#[component]
pub fn App() -> impl IntoView {
    let Opening { now, submission, build } = SharedValue::new(expect_context::<Opening>).into_inner();
    provide_meta_context();
    provide_context(Connection { now: RwSignal::new(now), is_lost: RwSignal::new(false) });
    provide_context(Feedback::new(submission));
    // While the next page loads, the last one stays.
    let (is_routing, set_is_routing) = signal(false);
    view! {
        <Title formatter=|subject| format!("{subject} · Drover") />
        <Router set_is_routing>
            <Frame bundle=build is_routing>
                <Routes fallback=NotFound>
                    <Route path=path!("") view=OverviewPage />
                    <ParentRoute path=path!("nodes") view=Outlet>
                        <Route path=path!("") view=NodesPage />
                        <Route path=path!(":name") view=NodePage />
                    </ParentRoute>
                    <ParentRoute path=path!("workloads") view=Outlet>
                        <Route path=path!("") view=WorkloadsPage />
                        <Route path=path!(":namespace/:kind/:name") view=WorkloadPage />
                    </ParentRoute>
                    <ParentRoute path=path!("microservices") view=|| view! { <Declared resource=Microservice /> }>
                        <Route path=path!("") view=DeclarationsPage />
                        <Route path=path!(":namespace/:name") view=DeclarationPage />
                    </ParentRoute>
                    <ParentRoute path=path!("nfsvolumes") view=|| view! { <Declared resource=NfsVolume /> }>
                        <Route path=path!("") view=DeclarationsPage />
                        <Route path=path!(":namespace/:name") view=DeclarationPage />
                    </ParentRoute>
                    <ParentRoute path=path!("migrations") view=Outlet>
                        <Route path=path!("") view=MigrationsPage />
                        <Route path=path!(":namespace/:name") view=MigrationPage />
                    </ParentRoute>
                    <Route path=path!("kept-copies") view=KeptCopiesPage />
                    <ParentRoute path=path!("archives") view=Outlet>
                        <Route path=path!("") view=ArchivesPage />
                        <Route path=path!(":namespace/:name") view=ArchivePage />
                    </ParentRoute>
                    <Route path=path!("activity") view=ActivityPage />
                    <Route path=path!("settings") view=SettingsPage />
                </Routes>
            </Frame>
        </Router>
    }
}
