//! Reads parsed JSON with as little code as possible.
//!
//! `serde_json` gives each type its own copy of a parser, two ways to read it, and messages for every
//! mistake. That would be a quarter of the bundle. Here the JSON comes from this build's own server, so little of it is needed.
//! No field may have an alias.

use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use serde_json::Value;

#[derive(Clone, Copy)]
struct Lean<'a>(&'a Value);

/// An object's fields in their struct's order, so that no struct needs code to tell their names apart.
struct Fields<'a> {
    object: &'a Value,
    names: std::slice::Iter<'static, &'static str>,
}

#[derive(Debug)]
struct Mismatch;

#[cfg(not(feature = "ssr"))]
pub(crate) fn from_str<T: DeserializeOwned>(text: &str) -> Option<T> {
    T::deserialize(Lean(&serde_json::from_str(text).ok()?)).ok()
}

/// For `deserialize_with`, where Leptos does the parsing.
pub(crate) fn field<'de, T: DeserializeOwned, D: Deserializer<'de>>(parser: D) -> Result<T, D::Error> {
    T::deserialize(Lean(&Value::deserialize(parser)?)).map_err(de::Error::custom)
}

impl<'a> Lean<'a> {
    fn entries(self) -> Result<impl de::MapAccess<'a, Error = Mismatch>, Mismatch> {
        let entries = self.0.as_object().ok_or(Mismatch)?.iter();
        Ok(MapDeserializer::new(entries.map(|(key, value)| (BorrowedStrDeserializer::new(key), Lean(value)))))
    }
}

macro_rules! scalars {
    ($($read:ident $visit:ident: $($method:ident)+;)+) => {
        $($(fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            visitor.$visit(self.0.$read().ok_or(Mismatch)?)
        })+)+
    };
}

impl<'a> Deserializer<'a> for Lean<'a> {
    type Error = Mismatch;

    scalars! {
        as_bool visit_bool: deserialize_bool;
        as_u64 visit_u64: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64;
        as_i64 visit_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64;
        as_f64 visit_f64: deserialize_f32 deserialize_f64;
        as_str visit_borrowed_str: deserialize_str deserialize_string deserialize_identifier;
    }

    forward_to_deserialize_any! { <W: Visitor<'a>> char bytes byte_buf unit unit_struct tuple_struct }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(_) => self.deserialize_bool(visitor),
            Value::Number(number) if number.is_u64() => self.deserialize_u64(visitor),
            Value::Number(number) if number.is_i64() => self.deserialize_i64(visitor),
            Value::Number(_) => self.deserialize_f64(visitor),
            Value::String(_) => self.deserialize_str(visitor),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_seq(SeqDeserializer::new(self.0.as_array().ok_or(Mismatch)?.iter().map(Lean)))
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(self.entries()?)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.0.as_object().ok_or(Mismatch)?;
        visitor.visit_seq(Fields { object: self.0, names: names.iter() })
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_enum(self)
    }
}

impl<'a> Fields<'a> {
    /// A missing field is null.
    #[inline(never)]
    fn next_value(&mut self) -> &'a Value {
        self.names.next().map_or(&Value::Null, |name| &self.object[*name])
    }
}

impl<'a> de::SeqAccess<'a> for Fields<'a> {
    type Error = Mismatch;

    /// A missing field that cannot be null gets its default, if it has one.
    fn next_element_seed<S: de::DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        let value = self.next_value();
        match seed.deserialize(Lean(value)) {
            Err(_) if value.is_null() => Ok(None),
            read => read.map(Some),
        }
    }
}

impl<'a> de::EnumAccess<'a> for Lean<'a> {
    type Error = Mismatch;
    type Variant = Self;

    fn variant_seed<S: de::DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self), Mismatch> {
        let (name, content) = match self.0 {
            Value::String(name) => (name, &Value::Null),
            other => other.as_object().and_then(|it| it.iter().next()).ok_or(Mismatch)?,
        };
        Ok((seed.deserialize(BorrowedStrDeserializer::new(name))?, Lean(content)))
    }
}

impl<'a> de::VariantAccess<'a> for Lean<'a> {
    type Error = Mismatch;

    fn unit_variant(self) -> Result<(), Mismatch> {
        Ok(())
    }

    fn newtype_variant_seed<S: de::DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Mismatch> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'a>>(self, _: usize, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        self.deserialize_struct("", names, visitor)
    }
}

impl<'a> IntoDeserializer<'a, Mismatch> for Lean<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("The answer is from another build.")
    }
}

impl std::error::Error for Mismatch {}

impl de::Error for Mismatch {
    fn custom<T>(_: T) -> Self {
        Self
    }
}

#[cfg(test)]
mod tests {
    use drover_model::Migration;
    use serde_json::json;

    use super::*;

    #[test]
    fn it_reads_what_serde_json_reads() {
        let spec =
            json!({ "workload": { "kind": "Pod", "name": "db" }, "targetNode": "b", "accept": ["LowDisk"] });
        let status = json!({ "phase": "Copying", "downtimeSeconds": 2, "unknown": [1] });
        let metadata =
            json!({ "name": "m", "labels": { "a": "b" }, "creationTimestamp": "2026-01-02T03:04:05Z" });
        let record =
            json!({ "apiVersion": "v1", "kind": "K", "metadata": metadata, "spec": spec, "status": status });
        let all = json!([{ "Ok": record }, { "Err": [-1, null] }]);
        type All = Vec<Result<Migration, (i64, Option<bool>)>>;
        assert_eq!(All::deserialize(Lean(&all)).unwrap(), All::deserialize(&all).unwrap());
        assert!(All::deserialize(Lean(&json!([{ "Ok": 1 }]))).is_err());
    }
}
