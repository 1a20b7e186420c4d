package stream

// keepAsRead copies what encoding overwrites of the batch. Its text is only added to.
func (e *encoder) keepAsRead() {
	b, kept := e.batch, &e.asRead
	kept.Reset()
	kept.Rows = b.Rows
	for i := range b.Columns {
		c, own := &b.Columns[i], &kept.Columns[kept.AddColumn(b.Columns[i].Field)]
		own.Cells, own.Rows = append(own.Cells, c.Cells...), append(own.Rows, c.Rows...)
		own.Values = append(own.Values, c.Values...)
	}
}

// sample gives the job's sample the rows that an encoder holds.
func (t *training) sample(e *encoder) {
	sample, classWeights, b := t.job.Samples.Training, t.plan.classWeights, e.asRead
	b.Text = e.batch.Text
	sample.Add(&b, e.Weights, func(column int) string { return b.Columns[column].Name })
	for row := 0; row < b.Rows && sample.Classes != nil; row++ {
		class, weight := int(e.Labels[row]), e.Weights[row]
		if len(classWeights) > 0 && weight > 0 {
			weight /= classWeights[class]
		}
		sample.Classes.Add(class, weight)
	}
}
