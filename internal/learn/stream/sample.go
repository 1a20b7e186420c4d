package stream

// sample gives the job's sample the rows that an encoder holds.
func (t *training) sample(e *encoder) {
	sample, classWeights, b := t.job.Samples.Training, t.plan.classWeights, e.batch
	sample.Add(b, e.Weights, func(column int) string { return b.Columns[column].Name })
	for row := 0; row < b.Rows && sample.Classes != nil; row++ {
		class, weight := int(e.Labels[row]), e.Weights[row]
		if len(classWeights) > 0 && weight > 0 {
			weight /= classWeights[class]
		}
		sample.Classes.Add(class, weight)
	}
}
