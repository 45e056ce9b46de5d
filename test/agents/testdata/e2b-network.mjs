// Narrows the hosts of a server that allows one.test and *.two.test:8443, and
// prints the sandboxes: untouched, closed, narrowed at the create, and narrowed later.
import assert from 'node:assert/strict'
import { ALL_TRAFFIC, Sandbox } from 'e2b'

const only = (...allowOut) => ({ denyOut: [ALL_TRAFFIC], allowOut })
const sandboxes = await Promise.all([{}, { allowInternetAccess: false }, { network: only('a.two.test') }, { allowInternetAccess: false }].map((o) => Sandbox.create(o)))
await sandboxes[3].updateNetwork(only('one.test'))

await assert.rejects(Sandbox.create({ network: { allowOut: ['three.test'] } }), /may not open "three.test"/)
await assert.rejects(sandboxes[1].updateNetwork(only('one.test', 'three.test')), /may not open "three.test"/)
assert.deepEqual((await sandboxes[2].getInfo()).network.allowOut, ['a.two.test'])
assert.equal((await Sandbox.list().nextItems()).length, 4)

await sandboxes[2].pause()
await sandboxes[2].connect()
console.log(sandboxes.map((sandbox) => sandbox.sandboxId).join(' '))
