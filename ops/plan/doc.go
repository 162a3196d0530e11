// Package plan records a function of ordinary ops once, and runs it many times as one prepared call.
//
// Only what flows from the function's arguments is live. Everything else that it does, writes and random numbers
// included, happens once, in [New]. So state such as a cache or a counter must be an argument, and so must any
// number that changes from run to run.
//
// New calls the function with stand-ins: tensors that have a dtype, a shape and a device, but no values. An op that has
// a stand-in, or a view of one, as an input or a destination is checked and recorded, and gives stand-ins. Any other op
// runs at once. An ordinary tensor that a recorded op reads is a constant: the plan keeps it alive, and until
// [Plan.Close] nothing may write to its storage.
//
// A plan drops the steps whose results are unused, fuses others, keeps its temporaries in one workspace,
// and on a GPU launches its steps as a graph.
package plan
