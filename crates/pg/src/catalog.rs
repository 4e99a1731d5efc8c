//! The names of PostgreSQL's own tables.

/// The schema of the catalogs.
pub const CATALOG_SCHEMA: &str = "pg_catalog";
/// The schema of the TOAST tables.
pub const TOAST_SCHEMA: &str = "pg_toast";

/// Without `pg_`. Applications have tables with that prefix too.
const CATALOGS: &str = "aggregate am amop amproc attrdef attribute auth_members authid cast class collation constraint \
    conversion database db_role_setting default_acl depend description enum event_trigger extension \
    foreign_data_wrapper foreign_server foreign_table index inherits init_privs language largeobject \
    largeobject_metadata namespace opclass operator opfamily parameter_acl partitioned_table policy proc publication \
    publication_namespace publication_rel range replication_origin rewrite seclabel sequence shdepend shdescription \
    shseclabel statistic statistic_ext statistic_ext_data subscription subscription_rel tablespace transform trigger \
    ts_config ts_config_map ts_dict ts_parser ts_template type user_mapping";

/// The schema of a catalog or a TOAST table that has this name.
pub fn schema_of(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("pg_")?;
    match name.strip_prefix("toast_") {
        Some(oid) => oid.parse::<u32>().is_ok().then_some(TOAST_SCHEMA),
        None => CATALOGS.split(' ').any(|catalog| catalog == name).then_some(CATALOG_SCHEMA),
    }
}

/// Whether a schema is that of one session's temporary tables, or of their TOAST tables.
pub fn is_temporary(schema: &str) -> bool {
    schema.starts_with("pg_temp") || schema.starts_with("pg_toast_temp_")
}
