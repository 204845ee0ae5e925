-- Whether the table itself refuses a second row for a key and date.
SELECT EXISTS (
    SELECT FROM pg_index
    WHERE indrelid = {oid} AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
      AND ARRAY(SELECT attname::text FROM generate_series(0, indnkeyatts - 1) place
                LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[place])) <@ {names}::text[])
