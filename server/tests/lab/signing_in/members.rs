use serde_json::Value;

use crate::kit::*;

#[test]
fn a_member_of_an_empty_namespace_is_not_told_that_they_lack_rights() {
    let lab = Lab::shared();
    let site = Site::start();
    let space = Space::new(&lab);
    let member = Member::within(&space, "drover-admin");
    let header = format!("authorization: Bearer {}", member.token);
    for page in ["workloads", "migrations", "archives", "microservices", "nfsvolumes"] {
        let shown = Browser::new().curl(&["-H", &header, &format!("{}/{page}", site.url)]).ok();
        assert!(!shown.contains("You need the right to list"), "{page}: {shown}");
        site.call(&member.token, &format!("GET {page}"), Value::Null).ok();
    }
}
