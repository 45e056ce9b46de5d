// Commands outlast a pause and the server. "leave TEMPLATE" prints what "find" takes once the server has restarted.
import assert from 'node:assert/strict'

import { Sandbox } from 'e2b'

import { create, transcript } from './envd-client.mjs'

const [step, argument] = process.argv.slice(2)

// Both count the lines that they have read, which only the same process can know.
async function expectCount(sandbox, { command, terminal }, count) {
  assert.deepEqual((await sandbox.commands.list()).map((each) => each.pid), [command, terminal])
  const [out, screen] = [transcript(), transcript()]
  const handles = [await sandbox.commands.connect(command, { onStdout: out.add }), await sandbox.pty.connect(terminal, { onData: screen.add })]
  await sandbox.commands.sendStdin(command, '\n')
  await sandbox.pty.sendInput(terminal, Buffer.from('echo count=$((n+=1))\n'))
  for (const seen of [out, screen]) await seen.shows(new RegExp(`count=${count}`))
  return handles
}

if (step === 'leave') {
  let sandbox = await create(argument)
  const pids = {
    command: (await sandbox.commands.run('while read _; do echo count=$((n+=1)); done', { background: true, stdin: true, timeoutMs: 0 })).pid,
    terminal: (await sandbox.pty.create({ cols: 80, rows: 24, onData() {}, timeoutMs: 0 })).pid,
  }
  const [attached] = await expectCount(sandbox, pids, 1)
  await sandbox.pause()
  await assert.rejects(attached.wait(), /paused/)
  sandbox = await Sandbox.connect(sandbox.sandboxId, { timeoutMs: 600_000 })
  for (const handle of await expectCount(sandbox, pids, 2)) await handle.disconnect()
  console.log(JSON.stringify({ id: sandbox.sandboxId, pids }))
} else {
  const { id, pids } = JSON.parse(argument)
  const sandbox = await Sandbox.connect(id)
  const [command] = await expectCount(sandbox, pids, 3)
  await command.closeStdin()
  assert.equal((await command.wait()).exitCode, 0)
  await sandbox.kill()
  assert.equal(await sandbox.isRunning(), false)
}
