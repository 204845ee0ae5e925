SELECT NOT row_security_active({oid}::oid)  -- COPY is not allowed under it
   AND EXISTS (
       SELECT FROM pg_index
       WHERE indrelid = {oid} AND indisunique AND indimmediate AND indisvalid AND indpred IS NULL
         AND indnkeyatts = 2
         AND 2 = (SELECT count(*) FROM pg_attribute
                  WHERE attrelid = indrelid AND attnum IN (indkey[0], indkey[1]) AND attname = ANY({key})))
   AND NOT EXISTS (
       SELECT FROM unnest({ids}::text[], {dates}::date[]) s (unique_id, date) JOIN {demand} d ON {match})
