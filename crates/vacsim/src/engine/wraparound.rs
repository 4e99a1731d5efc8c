//! Moving the frozen XIDs on, and holding writes up while the cluster refuses new XIDs.

use vacsim_pg::SimTime;

use super::parts::Parts;
use crate::databases::Frozen;
use crate::ids::DatabaseId;

pub(super) fn watch_limits(Parts { world, tables, .. }: &mut Parts) {
    if world.databases.watch_limits(&world.server, world.now) {
        tables.ids().for_each(|id| tables.change(id).update_traffic(world));
    }
}

/// Works a database's frozen XIDs out again, and the cluster's limits; true if they moved.
pub(super) fn update_frozen(parts: &mut Parts, database: DatabaseId) -> bool {
    let databases = &mut parts.world.databases;
    let frozen = databases.find_frozen(database, |id| {
        let of_relations = parts.tables[id].kinds().map(|kind| parts.tables[id].model.class(kind));
        let of_relations = of_relations.map(|class| Frozen { xid: class.relfrozenxid, multixact: class.relminmxid });
        of_relations.reduce(Frozen::oldest).expect("a table has a main relation")
    });
    if frozen == databases.frozen(database) && parts.world.now > SimTime::ZERO {
        return false;
    }
    watch_limits(parts);
    parts.world.databases.set_frozen(database, frozen, &mut parts.world.server);
    watch_limits(parts);
    true
}
