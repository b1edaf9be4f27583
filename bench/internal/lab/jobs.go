package lab

// Job takes the input's component, the actor and the output's component.
const Job = `
[input.readings]
%s
key = "machine"
time = "ts"
%s
[output.results]
from = ["job"]
%s
`

// FileJob takes the pattern of the files to read, and the actor.
const FileJob = `
[input.readings]
file = { paths = [%q] }
key = "machine"
time = "ts"
%s
[output.results]
from = ["job"]
stdout = {}
`

// KafkaStateJob takes the pipeline's name, the host's, the input's component, the actor and the output's component.
const KafkaStateJob = `
name = %q

[state]
store = "kafka"
host = %q
session_timeout = "6s"

[input.readings]
%s
key = "@kafka_key"
time = "ts"
%s
[output.results]
from = ["job"]
%s
`
