//! The children of a component, with their types erased.

use std::sync::Arc;

use leptos::children::{ChildrenOptContainer, ToChildren};
use leptos::prelude::*;

/// Children that are made at once. Unlike Leptos's `Children`, they may borrow from their caller.
#[derive(Default)]
pub(crate) struct Content(Vec<AnyView>);

/// Children that are made whenever their parent shows them.
#[derive(Clone)]
pub(crate) struct Deferred(Arc<dyn Fn() -> AnyView + Send + Sync>);

/// Like `into_any`, but it erases each part of a tuple, list or option by itself. Their combinations then
/// need no code of their own.
pub(crate) trait Erase: Sized {
    fn erase(self) -> AnyView;

    fn parts(self) -> Vec<AnyView> {
        vec![self.erase()]
    }
}

impl Content {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// One view for each child.
    pub(crate) fn into_parts(self) -> Vec<AnyView> {
        self.0
    }

    pub(crate) fn view(mut self) -> AnyView {
        if self.0.len() == 1 { self.0.remove(0) } else { self.0.into_any() }
    }
}

impl<V: Erase> From<V> for Content {
    fn from(view: V) -> Self {
        Self(view.parts())
    }
}

impl FromIterator<AnyView> for Content {
    fn from_iter<I: IntoIterator<Item = AnyView>>(parts: I) -> Self {
        Self(parts.into_iter().collect())
    }
}

impl<F: FnOnce() -> V, V: Erase> ToChildren<F> for Content {
    fn to_children(make: F) -> Self {
        make().into()
    }
}

impl<V: Erase> ToChildren<ChildrenOptContainer<V>> for Content {
    fn to_children(text: ChildrenOptContainer<V>) -> Self {
        text.0.into()
    }
}

impl Deferred {
    pub(crate) fn view(&self) -> AnyView {
        self.0()
    }
}

impl Default for Deferred {
    fn default() -> Self {
        Self::from(|| ())
    }
}

impl<F: Fn() -> V + Send + Sync + 'static, V: Erase> From<F> for Deferred {
    fn from(make: F) -> Self {
        Self(Arc::new(move || make().erase()))
    }
}

impl<F: Fn() -> V + Send + Sync + 'static, V: Erase> ToChildren<F> for Deferred {
    fn to_children(make: F) -> Self {
        make.into()
    }
}

/// Makes the view again whenever a signal that it read changes, and patches the page in place.
///
/// A component's body is not tracked, so read signals in `make` itself and pass their values on.
/// A reactive view inside it is replaced and not patched, so it must not hold a field or a button.
pub(crate) fn reactive<V: Erase>(make: impl Fn() -> V + Send + Sync + 'static) -> AnyView {
    fn erased(content: Deferred) -> AnyView {
        let is_shown = while_shown();
        (move || if is_shown() { content.view() } else { ().erase() }).into_any()
    }
    erased(make.into())
}

/// Tells whether the view that is being made is still there. An effect that was already due runs once more after
/// its view has been removed, and must not read what was disposed of with it.
pub(crate) fn while_shown() -> impl Fn() -> bool + Copy + Send + Sync + 'static {
    let token = StoredValue::new(());
    move || !token.is_disposed()
}

impl Erase for AnyView {
    fn erase(self) -> AnyView {
        self
    }
}

impl Erase for () {
    fn erase(self) -> AnyView {
        self.into_any()
    }
}

impl Erase for String {
    fn erase(self) -> AnyView {
        self.into_any()
    }
}

impl Erase for &str {
    fn erase(self) -> AnyView {
        self.to_owned().into_any()
    }
}

impl<V: Erase> Erase for Option<V> {
    fn erase(self) -> AnyView {
        self.map_or_else(|| ().erase(), V::erase)
    }
}

impl<V: Erase> Erase for Vec<V> {
    fn erase(self) -> AnyView {
        Vec::from_iter(self.into_iter().map(V::erase)).into_any()
    }
}

impl<V: Erase> Erase for View<V> {
    fn erase(self) -> AnyView {
        self.into_inner().erase()
    }

    fn parts(self) -> Vec<AnyView> {
        self.into_inner().parts()
    }
}

macro_rules! erase_tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: Erase, $($rest: Erase),+> Erase for ($first, $($rest),+) {
            fn erase(self) -> AnyView {
                self.parts().into_any()
            }

            #[allow(non_snake_case)]
            fn parts(self) -> Vec<AnyView> {
                let ($first, $($rest),+) = self;
                vec![$first.erase(), $($rest.erase()),+]
            }
        }
        erase_tuples!($($rest)+);
    };
}

erase_tuples!(A B C D E F G H I J K L M N O P);
