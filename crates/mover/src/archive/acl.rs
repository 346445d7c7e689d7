//! An ACL as text, which is the form that `tar --acls` reads. Drover itself restores the attribute.

/// The pax key and value for an attribute that holds an ACL.
pub fn record(name: &[u8], value: &[u8]) -> Option<(&'static str, String)> {
    let key = match name {
        b"system.posix_acl_access" => "SCHILY.acl.access",
        b"system.posix_acl_default" => "SCHILY.acl.default",
        _ => return None,
    };
    // A version, and then for each line a tag, its rights and an id.
    let line = |&[tag, _, rights, _, id @ ..]: &[u8; 8]| {
        let id = u32::from_le_bytes(id);
        let whom = match tag {
            0x01 => "user:".into(),
            0x02 => format!("user:{id}"),
            0x04 => "group:".into(),
            0x08 => format!("group:{id}"),
            0x10 => "mask:".into(),
            _ => "other:".into(),
        };
        let letter = |bit: u8, letter| if rights & bit == 0 { '-' } else { letter };
        format!("{whom}:{}{}{}\n", letter(4, 'r'), letter(2, 'w'), letter(1, 'x'))
    };
    Some((key, value.get(4..)?.as_chunks().0.iter().map(line).collect()))
}
