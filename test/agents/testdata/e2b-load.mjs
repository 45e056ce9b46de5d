// e2b-load.mjs SANDBOXES CLIENTS: the clients fill a server whose cap is SANDBOXES,
// and each sandbox must then give its own answers, and no other's.
import assert from 'node:assert/strict'
import { RateLimitError, Sandbox } from '@e2b/code-interpreter'
import { sh } from './e2b-common.mjs'

const [count, clients] = process.argv.slice(2).map(Number)
const patience = { timeoutMs: 3_600_000, requestTimeoutMs: 300_000 }
const sandboxes = []
const wrong = new Set()

async function forEach(step) {
  let next = 0
  const client = async () => {
    for (let i; (i = next++) < count; ) {
      await step(i).catch((error) => {
        wrong.add(i)
        console.error(`sandbox ${i}:`, error)
      })
    }
  }
  await Promise.all(Array.from({ length: clients }, client))
}

await forEach(async (i) => {
  const sandbox = (sandboxes[i] = await Sandbox.create({ envs: { N: `${i}` }, metadata: { n: `${i}` }, ...patience }))
  assert.equal(await sh(sandbox, 'ls; echo $N'), `${i}`)
  await sandbox.files.write('mine', `file ${i}`)
  assert.equal((await sandbox.runCode(`n = ${i}`, patience)).error, undefined)
})
assert.equal(new Set((await Sandbox.list().nextItems()).map((info) => info.metadata.n)).size, Math.min(count, 100))
await assert.rejects(Sandbox.create(), RateLimitError)
await forEach(async (i) => {
  const sandbox = await Sandbox.connect(sandboxes[i].sandboxId, patience)
  assert.equal(await sandbox.files.read('mine'), `file ${i}`)
  assert.equal((await sandbox.runCode('n * n', patience)).text, `${i * i}`)
  assert.equal(await sandbox.kill(), true)
})
console.log(`${count} sandboxes, ${wrong.size} wrong`)
