package check

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const records, keys = 200, 10

func header(i int) Header { return Header{Index: i, Key: i % keys, Seq: i / keys} }

func inOrder() (order []int) {
	for i := range records {
		order = append(order, i)
	}
	return order
}

func handle(order []int) *Checker {
	c := New(records, keys)
	for _, i := range order {
		c.Begin(header(i))
		c.End(header(i))
	}
	return c
}

func TestKeysMayOvertakeEachOther(t *testing.T) {
	order := inOrder()
	slices.SortStableFunc(order, func(a, b int) int { return b%keys - a%keys })
	c := handle(order)
	require.NoError(t, c.Err())
	require.Equal(t, records, c.Prefix())
	require.Equal(t, records, c.Handled())
}

func TestAnyLostRecordHoldsThePrefixBack(t *testing.T) {
	for lost := range records {
		c := handle(slices.Delete(inOrder(), lost, lost+1))
		require.Equal(t, lost, c.Prefix())
		require.Equal(t, lost < records-keys, c.Err() != nil, "a later record of the key shows it at once")
	}
}

func TestAnyDoubledRecordIsAFault(t *testing.T) {
	for doubled := range records {
		require.Error(t, handle(slices.Insert(inOrder(), doubled, doubled)).Err())
		require.Error(t, handle(append(inOrder(), doubled)).Err())
	}
}

func TestAnySwapWithinAKeyIsAFault(t *testing.T) {
	for i := range records - keys {
		order := inOrder()
		order[i], order[i+keys] = order[i+keys], order[i]
		require.ErrorContains(t, handle(order).Err(), "was due")
	}
}

func TestTwoHandlersAtOnceForAKeyAreAFault(t *testing.T) {
	for _, second := range []int{0, keys} {
		c := New(records, keys)
		c.Begin(header(0))
		c.Begin(header(second))
		c.End(header(0))
		c.End(header(second))
		require.Error(t, c.Err())
	}
}

func TestAWrongCountIsAFault(t *testing.T) {
	c, value := New(records, keys), make([]byte, ValueBytes)
	header(0).Put(value)
	c.Output(Output(value, 1), true)
	require.NoError(t, c.Err())
	header(keys).Put(value)
	c.Output(Output(value, 1), true)
	require.EqualError(t, c.Err(), "key 0 has a count of 1 after 2 records")
}
