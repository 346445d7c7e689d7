//! What a Kubernetes Event about one of Drover's resources says.

pub struct Headline<'a> {
    pub reason: &'a str,
    pub message: &'a str,
    pub is_warning: bool,
}
