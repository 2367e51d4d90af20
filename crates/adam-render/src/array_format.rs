//! Serialization of small structs as JSON arrays, which is their format in stored conversations.

/// Implements `Serialize` for a struct as an array of its fields.
///
/// List the fields in declaration order, which is the order in which a derived `Deserialize` reads
/// an array.
macro_rules! serialize_as_array {
    ($type:ty { $($field:ident),+ }) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let Self { $($field),+ } = self;
                serde::Serialize::serialize(&($($field,)+), serializer)
            }
        }
    };
}

pub(crate) use serialize_as_array;
