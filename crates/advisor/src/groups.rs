//! Tables that a reader takes as one: the partitions of a table, and a table that every tenant has.

use std::collections::{HashMap, HashSet};

use vacsim::{Report, Scenario};
use vacsim_pg::catalog::TOAST_SCHEMA;
use vacsim_pg::human::counted;

/// Fewer tables whose names are alike may be so by chance, and crowd no list.
const MIN_ALIKE: usize = 3;
const ANY: &str = "*";

/// A table to be grouped.
#[derive(Clone, Debug, Default)]
pub struct Member<'a> {
    /// Its database; empty if that is not known.
    pub database: &'a str,
    /// `schema.name`.
    pub table: &'a str,
    /// `schema.name` of the table that it is known to be a partition of.
    pub parent: Option<String>,
}

/// What the tables of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupKind {
    /// It is one table.
    Table,
    /// They are partitions of one table.
    Partitions,
    /// Their names differ only in numbers, as those of partitions and shards do.
    Numbered,
    /// They have one name, in several schemas or databases.
    Tenants,
}

/// One line of a list of tables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// In as few words as tell it from the others, with `*` for what differs: `orders`, `events_*`, `*.orders`.
    pub name: String,
    /// What its tables have in common.
    pub kind: GroupKind,
    /// Their positions in the list that was grouped, in order.
    pub members: Vec<usize>,
}

impl Group {
    /// Its name, with the number of its tables if it has several: `events (12 partitions)`.
    pub fn label(&self) -> String {
        match (self.members.len() as u64, self.kind) {
            (1, _) => self.name.clone(),
            (tables, GroupKind::Partitions) => format!("{} ({})", self.name, counted(tables, "partition")),
            (tables, _) => format!("{} ({})", self.name, counted(tables, "table")),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Name<'a> {
    database: &'a str,
    schema: &'a str,
    table: String,
}

impl<'a> Name<'a> {
    fn new(database: &'a str, qualified: &'a str) -> Self {
        let (schema, table) = qualified.split_once('.').unwrap_or(("", qualified));
        Self { database, schema, table: table.to_owned() }
    }

    /// `events_*` for `events_p12`, `events_2026_01` and `events_y2026m01`.
    fn without_numbers(&self) -> Self {
        let is_number = |part: &str| {
            part.ends_with(|last: char| last.is_ascii_digit())
                && part.split(|it: char| it.is_ascii_digit()).all(|letters| letters.len() <= 1)
        };
        let parts = self.table.split('_').enumerate();
        let mut parts: Vec<_> = parts.map(|(at, part)| if at > 0 && is_number(part) { ANY } else { part }).collect();
        parts.dedup_by(|a, b| [*a, *b] == [ANY; 2]);
        Self { table: parts.join("_"), ..*self }
    }

    fn short(&self, with_database: bool) -> String {
        let database = Some(self.database).filter(|_| with_database);
        let schema = Some(self.schema).filter(|schema| with_database || *schema != "public");
        let parts = [database, schema, Some(&self.table)].into_iter().flatten();
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".")
    }
}

/// The groups of some tables, in the order of their first members.
pub fn groups(members: &[Member<'_>]) -> Vec<Group> {
    let own: Vec<_> = members.iter().map(|member| Name::new(member.database, member.table)).collect();
    let stems: Vec<_> = own.iter().map(Name::without_numbers).collect();
    let mut alike = HashMap::<_, usize>::new();
    stems.iter().for_each(|stem| *alike.entry(stem).or_default() += 1);
    let family = |at: usize| match &members[at].parent {
        Some(parent) => (Name::new(members[at].database, parent), GroupKind::Partitions),
        None if alike[&stems[at]] >= MIN_ALIKE => (stems[at].clone(), GroupKind::Numbered),
        None => (own[at].clone(), GroupKind::Table),
    };
    let families: Vec<_> = (0..members.len()).map(family).collect();
    let mut places = HashMap::<_, HashSet<_>>::new();
    for (name, _) in &families {
        places.entry(&name.table).or_default().insert((name.database, name.schema));
    }

    let mut found = Vec::<(Name<'_>, GroupKind, Vec<usize>)>::new();
    let mut positions = HashMap::new();
    for (at, (name, kind)) in families.iter().enumerate() {
        let is_shared = places[&name.table].len() >= MIN_ALIKE;
        let place = Some((name.database, name.schema)).filter(|_| !is_shared);
        let position = *positions.entry((place, &name.table)).or_insert(found.len());
        if position == found.len() {
            found.push((name.clone(), if is_shared { GroupKind::Tenants } else { *kind }, Vec::new()));
        }
        let (common, _, members) = &mut found[position];
        common.database = if common.database == name.database { name.database } else { ANY };
        common.schema = if common.schema == name.schema { name.schema } else { ANY };
        members.push(at);
    }
    let with_database = has_several_databases(members);
    let group = |(name, kind, members): (Name<'_>, _, Vec<usize>)| match members[..] {
        [only] => Group { name: own[only].short(with_database), kind: GroupKind::Table, members },
        _ => Group { name: name.short(with_database), kind, members },
    };
    found.into_iter().map(group).collect()
}

/// A group for each table alone.
pub fn ungrouped(members: &[Member<'_>]) -> Vec<Group> {
    let with_database = has_several_databases(members);
    let group = |(at, member): (usize, &Member<'_>)| {
        let name = Name::new(member.database, member.table).short(with_database);
        Group { name, kind: GroupKind::Table, members: vec![at] }
    };
    members.iter().enumerate().map(group).collect()
}

fn has_several_databases(members: &[Member<'_>]) -> bool {
    members.windows(2).any(|pair| pair[0].database != pair[1].database)
}

/// The groups of a report's tables. The TOAST tables of some partitions are a group of their own.
pub fn groups_of(scenario: &Scenario, report: &Report) -> Vec<Group> {
    let member = |at: usize| {
        let table = &report.tables[at];
        let parent = scenario.tables.get(table.source).and_then(|given| match &given.partition_of {
            Some(parent) => Some(vacsim::scenario::Table::new(parent, 0, Vec::new()).name_parts()),
            None => given.partitions.is_some().then(|| given.name_parts()),
        });
        let parent = parent.map(|(schema, name)| match table.is_toast {
            true => format!("{TOAST_SCHEMA}.{name}_toast"),
            false => format!("{schema}.{name}"),
        });
        Member { database: &table.database, table: &table.table, parent }
    };
    groups(&(0..report.tables.len()).map(member).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `database/schema.name`, with `<parent` if that is known.
    fn labels(tables: &[&str]) -> Vec<String> {
        let member = |written| {
            let (database, rest) = str::split_once(written, '/').unwrap_or(("app", written));
            let (table, parent) = rest.split_once('<').map_or((rest, None), |(a, b)| (a, Some(b.to_owned())));
            Member { database, table, parent }
        };
        groups(&tables.iter().copied().map(member).collect::<Vec<_>>()).iter().map(Group::label).collect()
    }

    #[test]
    fn partitions_go_by_their_parent_or_else_by_their_numbers() {
        let listed = ["public.eu<public.sales", "public.jobs", "public.us<public.sales", "public.x<public.only"];
        assert_eq!(labels(&listed), ["sales (2 partitions)", "jobs", "x"]);
        assert_eq!(labels(&["public.log_2026_12", "public.log_y2027m01", "public.log_p3"]), ["log_* (3 tables)"]);
    }

    #[test]
    fn names_that_are_alike_by_chance_stay_apart() {
        let tables = ["s.t1", "s.t2", "s.t3", "s.a_v1", "s.a_v2", "s.a_oauth2", "s.b", "old.b"];
        assert_eq!(labels(&tables), tables);
    }

    #[test]
    fn tenants_are_schemas_or_databases() {
        assert_eq!(labels(&["a.orders", "b.orders", "c.orders", "a.notes"]), ["*.orders (3 tables)", "a.notes"]);
        let databases = ["a/public.orders", "b/public.orders", "c/public.orders", "c/public.notes"];
        assert_eq!(labels(&databases), ["*.public.orders (3 tables)", "c.public.notes"]);
    }
}
