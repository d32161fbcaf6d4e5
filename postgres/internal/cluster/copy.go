package cluster

import "io"

// Copy runs a COPY ... FROM stdin on rows that need not fit in memory, and returns their number.
func (c *Conn) Copy(sql string, rows io.Reader) (int64, error) {
	tag, err := c.pg.CopyFrom(c.server.ctx, rows, sql)
	return tag.RowsAffected(), c.describe(err)
}
