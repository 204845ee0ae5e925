-- All that is left to do after write_rows, when every other difference is known to be staged.
UPDATE {demand} d SET {corrected_column} = {copy}
WHERE ({d_corrected} IS NULL) <> ({d_qty} IS NULL) AND {keyed} AND {scope} AND {storable}
