package move

// Lured is Deferred.
var Lured = Deferred

// WithSeatsTaken is AssumeSeated.
var WithSeatsTaken = AssumeSeated
