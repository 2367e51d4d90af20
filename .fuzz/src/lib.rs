//! Fixtures of the fuzz targets. Each target checks that a parser neither panics nor hangs, and that what it
//! accepts can be used.

use std::sync::LazyLock;

use adam_model::world::World;

pub static WORLD: LazyLock<World> = LazyLock::new(|| {
    World::from_turtle("world", include_str!("../../ontology/world.ttl"))
        .expect("the built-in world is valid")
});
