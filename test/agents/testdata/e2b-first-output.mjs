// For the benchmark: at each line of input, prints the milliseconds from a create to its first output.
import assert from 'node:assert/strict'
import { createInterface } from 'node:readline'
import { Sandbox } from 'e2b'

for await (const word of createInterface({ input: process.stdin })) {
  const start = performance.now()
  let took
  const sandbox = await Sandbox.create()
  const { stdout } = await sandbox.commands.run(`echo ${word}`, { onStdout: () => void (took ??= performance.now() - start) })
  assert.equal(stdout, `${word}\n`)
  await sandbox.kill()
  console.log(took)
}
