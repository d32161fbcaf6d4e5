-- Tables that have been through what tables go through. A plain read sets hint bits.

create table rolled_back (id int, tag text, n int8);
insert into rolled_back select i, 'kept', i from generate_series(1, 900) i;
begin; insert into rolled_back select i, 'gone', i from generate_series(1, 300) i; rollback;
begin; delete from rolled_back where id % 3 = 0; update rolled_back set n = 0 where id % 4 = 0; rollback;
begin; delete from rolled_back where id < 50; savepoint s; update rolled_back set tag = 'gone'; rollback to s; commit;
begin; alter table rolled_back add extra uuid; insert into rolled_back values (1, 'gone', 1, gen_random_uuid()); rollback;

create table locked (id int primary key, tag text, n int8);
insert into locked select i, 'row', i from generate_series(1, 600) i;
select from locked where id % 2 = 0 for update;
select from locked where id % 3 = 0 for share;
select from locked where id % 5 = 0 for key share;
select from locked where id % 7 = 0 for no key update;
-- Two lockers of one row make a multixact.
begin; select from locked where id < 99 for key share; savepoint s; select from locked where id < 99 for update; commit;
insert into locked select i, 'upsert', 0 from generate_series(590, 620) i on conflict (id) do update set n = -1;

create table pruned (id int primary key, tag text, n int8) with (fillfactor = 90);
insert into pruned select i, 'old', i from generate_series(1, 1500) i;
update pruned set n = n + 1 where id % 3 = 0;
update pruned set tag = 'a longer tag' where id % 6 = 0;
delete from pruned where id % 5 = 0;
select count(*) from pruned;
update pruned set n = null where id % 9 = 0;

create table emptied (id int, tag text) with (vacuum_truncate = off);
insert into emptied select i, 'row' from generate_series(1, 2000) i;
delete from emptied where id not between 700 and 800;
vacuum emptied;

create table empty (id int, tag text);

create table altered (a int2, gone text, b int8, gone2 float8);
insert into altered select i, repeat('x', i % 200), i, i from generate_series(1, 500) i;
alter table altered drop gone, add c int4 default 7, add d text default 'then', add e int8;
insert into altered select i, i, i, i % 9, 'now', i from generate_series(1, 300) i;
alter table altered drop gone2, alter c set default 8, add f char(5) not null default 'ab',
    add g numeric default 1.5, add h int8 default -9223372036854775807, add j jsonb default 'null', add k int[] default '{1}';
insert into altered (a, f, g) select i, 'cd', null from generate_series(1, 100) i;

create table toasted (id int, packed text, far text, tag text, n int8);
alter table toasted alter far set storage external, alter tag set storage plain;
insert into toasted select i, repeat('ab', i * i), (select string_agg(md5(i || ' ' || j), '') from generate_series(1, i) j),
    repeat('t', i % 3 * 100), i from generate_series(0, 150) i;

select format('create table sparse (%s)', string_agg(format('c%s %s', i, (array['int2', 'int8', 'text'])[i % 3 + 1]), ', '))
from generate_series(1, 300) i \gexec
insert into sparse (c1, c8, c9, c64, c65, c299, c300)
select i, nullif(i % 3, 0), nullif(i % 4, 0), nullif(i % 5, 0), 'x', nullif(i % 2, 0), i from generate_series(1, 200) i;

create table huge (up int8, down int8, i int4, s int2);
insert into huge select 9223372036854775807, -9223372036854775808, -2147483648, 32767 from generate_series(1, 1000);
vacuum freeze huge;

create table padded (id int, code char(6), word varchar(9));
insert into padded select i, (array['', 'a', 'a b', 'größe'])[i % 4 + 1], (array['a', 'a ', ''])[i % 3 + 1]
from generate_series(1, 400) i;

-- Each type comes after a byte, so that it needs its padding, and ahead of a column to query.
create table typed (
    p1 bool default true, a timetz default '1:02+03', p2 bool default true, b macaddr default '1:2:3:4:5:6',
    p3 bool default true, c uuid default gen_random_uuid(), d interval default '1 day', e name default 'n',
    p4 "char" default 'x', f tid default '(1,2)', g numeric(9, 2) default 1.5, h int8[] default array_fill(1, '{40}'),
    p5 bool default true, i polygon default polygon(12, circle '<(0,0),1>'), j tstzrange default '[2020-01-01,)',
    k jsonb default '{"a": 1}', l bit varying(9) default '101', m inet default '::1', o float(3) default 1,
    q timestamp(0) with time zone default now(), r money default 1, s box default '(1,1),(0,0)',
    id bigserial primary key, twice int8 generated always as (id * 2) stored, "Last One" int2 check ("Last One" >= 0));
insert into typed ("Last One") select i % 5 from generate_series(1, 100) i;
insert into typed (a, e, h, "Last One") select null, null, null, i % 5 from generate_series(1, 50) i;

create type mood as enum ('low', 'high');
create domain positive as int check (value > 0);
create table custom (m mood, p positive, pair padded, n int);
insert into custom select 'low', i, (i, 'a', 'b')::padded, i from generate_series(1, 100) i;
