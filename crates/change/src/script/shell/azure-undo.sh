{need_saved}
# That file has the values of: {names}
restore_all
