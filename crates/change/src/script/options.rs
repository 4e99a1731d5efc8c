//! A change of a storage parameter, and the statements that make it and take it back.
//!
//! A partitioned table has no storage parameters. Each partition has its own, and gets its own back.

use vacsim::Scenario;
use vacsim::scenario::Table;
use vacsim_pg::sql::{relation, relation_literal};

use super::value::Checked;
use super::{Direction, Purpose};
use crate::edits::{Edits, Knob, with_partitions};

pub(super) struct OptionChange<'a> {
    /// A table, or the parent of a family of partitions.
    pub(super) table: &'a Table,
    /// The family's partitions that this leaves alone, since they have a change of their own or need none.
    except: Vec<&'a Table>,
    /// With `toast.` if it has that.
    pub(super) name: String,
    pub(super) old: Option<Checked<'a>>,
    pub(super) new: Option<Checked<'a>>,
    pub(super) reason: &'a str,
}

impl<'a> OptionChange<'a> {
    /// The changes that the edits come to, by database.
    pub(super) fn all(scenario: &'a Scenario, edits: &'a Edits, purpose: &'a Purpose) -> Vec<Self> {
        let parent_of = |knob: &Knob| {
            let parent = scenario.table_position(scenario.tables[knob.table?].partition_of.as_ref()?)?;
            edits.get_key_value(&Knob { table: Some(parent), ..knob.clone() })
        };
        let single = |knob: Knob| {
            let (definition, (edited, value)) =
                (knob.definition(scenario.postgres)?, edits.get_key_value(&knob).or_else(|| parent_of(&knob))?);
            Some(Self {
                table: &scenario.tables[knob.table?],
                except: Vec::new(),
                old: knob.written(scenario).map(|value| Checked::of(definition, value)),
                new: value.as_ref().map(|value| Checked::of(definition, value)),
                reason: purpose.reasons.get(edited).map_or("", String::as_str),
                name: knob.name,
            })
        };
        let all = with_partitions(scenario, edits).into_keys().filter_map(single);
        let (families, mut tables): (Vec<_>, Vec<_>) = all.partition(Self::is_family);
        let mut changes: Vec<_> = families.into_iter().filter_map(|family| family.absorb(&mut tables)).collect();
        changes.append(&mut tables);
        changes.retain(|change| change.old != change.new);
        changes.sort_by_key(|change| change.table.database());
        changes
    }

    /// Takes over the changes of those partitions that are like the family's. `None` if each must keep its own.
    fn absorb(mut self, tables: &mut Vec<Self>) -> Option<Self> {
        let (parent, name) = (self.table, self.name.clone());
        let is_partition = |it: &Self| {
            it.name == name
                && it.table.partition_of.as_ref() == Some(&parent.name)
                && it.table.database() == parent.database()
        };
        let named: Vec<_> = tables.iter().filter(|it| is_partition(it)).collect();
        if let Some(first) = named.first() {
            // After a RESET, nothing tells a partition that had the parameter from a later one that never had it.
            self.new?;
            // The family's own value is only a copy of its newest partition's.
            self.old = first.old.filter(|_| named.iter().all(|it| it.old == first.old));
        }
        let is_alike = |it: &Self| it.old == self.old && it.new == self.new;
        let except = named.into_iter().filter(|it| !is_alike(it)).map(|it| it.table).collect();
        tables.retain(|it| !(is_partition(it) && is_alike(it)));
        Some(Self { except, ..self })
    }

    fn is_family(&self) -> bool {
        self.table.partitions.is_some()
    }

    pub(super) fn is_of_partitions(&self) -> bool {
        self.is_family() || self.table.partition_of.is_some()
    }

    /// The condition on a row of `pg_class` that it is one of the tables to change.
    pub(super) fn condition(&self) -> String {
        // A partition may have been dropped since the capture.
        let oid = |table: &Table| {
            let (schema, name) = table.name_parts();
            format!("to_regclass({})", relation_literal(&schema, &name))
        };
        if !self.is_family() {
            return format!("oid = {}", oid(self.table));
        }
        // A hypertable is a plain table, and passes its parameters on.
        let (schema, name) = self.table.name_parts();
        let parent = relation_literal(&schema, &name);
        let except: String = self.except.iter().map(|table| format!("\n    EXCEPT SELECT {}", oid(table))).collect();
        format!("oid IN (SELECT relid FROM pg_partition_tree({parent}) UNION SELECT {parent}::regclass{except})")
    }

    /// For a family it ends in psql's `\gexec`.
    pub(super) fn statement(&self, direction: Direction) -> String {
        let action = match if direction == Direction::Apply { self.new } else { self.old } {
            Some(value) => format!("SET ({} = {})", self.name, value.as_stored()),
            None => format!("RESET ({})", self.name),
        };
        if !self.is_family() {
            let (schema, name) = self.table.name_parts();
            let may_be_gone = if self.is_of_partitions() { "IF EXISTS " } else { "" };
            return format!("ALTER TABLE {may_be_gone}{} {action};", relation(&schema, &name));
        }
        // A partition that was created since then may have a value of its own.
        let was_changed = self.new.filter(|_| direction == Direction::Undo).map(|new| {
            let (options, name) = match self.name.strip_prefix("toast.") {
                Some(name) => ("SELECT unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid", name),
                None => ("reloptions", self.name.as_str()),
            };
            format!("\n  AND '{name}={}' = ANY ({options})", new.as_stored())
        });
        format!(
            "SELECT format('ALTER TABLE %s {action}', oid::regclass) FROM pg_class c\n  WHERE relkind = 'r' AND {}{} \\gexec",
            self.condition(),
            was_changed.unwrap_or_default()
        )
    }
}
