// The steps before and after a server is killed. Each sandbox is found by its role.
import assert from 'node:assert/strict'
import { Sandbox } from '@e2b/code-interpreter'
import { sh } from './e2b-common.mjs'

const listed = async () => Object.fromEntries((await Sandbox.list().nextItems()).map((info) => [info.metadata.role, info]))
const create = (role, options) => Sandbox.create({ metadata: { role }, envs: { ROLE: role }, timeoutMs: 3_600_000, ...options })

const steps = {
  async prepare() {
    const [running, pausing] = await Promise.all([create('running'), create('pausing', { lifecycle: { onTimeout: 'pause' } }), create('ending')])
    await pausing.files.write('note', 'kept')
    await running.runCode('x = 42')
    await (await running.commands.run('sleep 3600', { background: true })).disconnect()
  },

  async shorten() {
    const { ending, pausing } = await listed()
    await Promise.all([ending, pausing].map((info) => Sandbox.setTimeout(info.sandboxId, 3000)))
    console.log(ending.sandboxId, pausing.sandboxId)
  },

  async check() {
    const { running, pausing, ...others } = await listed()
    assert.deepEqual([running.state, pausing.state, others], ['running', 'paused', {}])
    const sandbox = await Sandbox.connect(running.sandboxId)
    assert.equal((await sandbox.commands.list()).length, 1)
    assert.equal((await sandbox.runCode('x')).text, '42')
    assert.equal(await sh(sandbox, 'echo $ROLE'), 'running')
    assert.equal(await (await Sandbox.connect(pausing.sandboxId)).files.read('note'), 'kept')
    console.log(running.sandboxId, pausing.sandboxId)
  },
}
await steps[process.argv[2]]()
