// How the sandbox begins and ends.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import net from 'node:net'
import { test } from 'node:test'

import { audited, bellglass, connect, eventually, listed, newWorkspace } from './mcp-client.mjs'

const image = process.argv[2]

async function open(t, ...args) {
  const session = await connect(...args)
  t.after(() => session.client.close())
  return session
}

test('the client is answered while the image is being pulled, and told if that fails', async (t) => {
  const registry = net.createServer().listen(0, '127.0.0.1')
  await once(registry, 'listening')
  const asked = once(registry, 'connection')
  const s = await open(t, `127.0.0.1:${registry.address().port}/slow:1`)
  const [stalled] = await asked
  assert.ok((await s.client.listTools()).tools.length > 0)
  registry.close()
  stalled.destroy()
  await s.fails('run_command', { command: 'true' }, /did not start.*slow:1/)
})

test('a sandbox that has ended is replaced, and the last goes with the client', async (t) => {
  const s = await open(t, '--name', 'mcp-replaced', image)
  await s.sh('touch /tmp/old')
  bellglass('rm', 'mcp-replaced')
  await s.fails('run_command', { command: 'true' }, /has ended.*The next call gets a new one/)
  assert.equal(await s.sh('ls /tmp/old 2>/dev/null || echo new'), 'new\n')
  const unfinished = s.call('run_command', { command: 'sleep 600' }).catch(() => {})
  await eventually(async () => assert.match(await s.sh('ps'), /sleep 600/))
  await s.client.close()
  await unfinished
  await eventually(() => assert.ok(!listed('mcp-replaced')?.running))
})

test('a profile holds, whatever the model writes to its file', async (t) => {
  const workspace = newWorkspace({ 'agent.toml': 'version = 1\n[commands]\nallow = ["true"]\n' })
  const s = await open(t, '--workspace', workspace, '--profile', `${workspace}/agent.toml`, image)
  await s.ok('write_file', { path: 'agent.toml', content: 'version = 1\n' })
  await s.ok('reset')
  await s.fails('run_command', { command: 'true' }, /does not allow the program sh/)
  await s.fails('run_command', { command: 'true', background: true }, /does not allow the program sh/)
})

test('no reset or end of a sandbox opens a host that the person has closed', async (t) => {
  const name = 'mcp-hosts'
  const s = await open(t, '--name', name, '--allow', 'one.test,two.test', image)
  const hosts = (...change) => JSON.parse(bellglass('allow', '--json', name, ...change)).allow
  const afterEnd = async () => {
    await eventually(() => s.fails('run_command', { command: 'true' }, /has ended/))
    await s.sh('true')
    return hosts()
  }
  await s.ok('reset')
  assert.deepEqual(hosts(), ['one.test', 'two.test'])
  hosts('--remove', 'one.test')
  await s.ok('reset')
  await s.ok('reset')
  assert.deepEqual(hosts(), ['two.test'])

  // Nor does a reset that is under way.
  for (let round = 0; round < 8; round++) {
    const resetting = s.ok('reset')
    await new Promise((resolve) => setTimeout(resolve, 30 * round))
    hosts('--none', `round${round}.test`)
    await resetting
    assert.deepEqual(hosts(), [`round${round}.test`])
  }

  hosts('--none', 'three.test')
  execFileSync('ctr', ['task', 'kill', '--signal', 'KILL', name])
  // Another caller's start removes the sandboxes that have ended, but not a session's.
  await eventually(() => assert.ok(!listed(name).running))
  bellglass('rm', bellglass('start', image).trim())
  assert.deepEqual(await afterEnd(), ['three.test'])
  bellglass('rm', name)
  assert.deepEqual(await afterEnd(), [])
  assert.match(s.log, /reaches no host until 'bellglass allow' opens one/)
})

test('a review outlasts a reset and a killed server, and only the person applies it', async (t) => {
  const workspace = newWorkspace({ notes: 'old\n' })
  const flags = ['--name', 'mcp-review', '--workspace', workspace, '--review']
  const s = await open(t, ...flags, image)
  const first = await s.call('diff')
  assert.match(first.text, /no changes/)
  await eventually(() => assert.match(audited(first), /"note","diff"/))
  await s.ok('edit_file', { path: 'notes', old_string: 'old', new_string: 'new' })
  await s.ok('reset')
  assert.match(await s.ok('diff'), /^-old\n\+new\n.*bellglass apply mcp-review/m)
  await s.sh('seq 100000 >long')
  assert.match(await s.ok('diff'), /changed: long \(\+100000 -0\)[^]*cut short/)
  assert.doesNotMatch(await s.ok('diff', { paths: ['notes'] }), /long/)

  assert.ok(listed('mcp-review').running)
  process.kill(s.transport.pid, 'SIGKILL')
  await eventually(() => assert.ok(!listed('mcp-review').running))
  assert.equal(fs.readFileSync(`${workspace}/notes`, 'utf8'), 'old\n')

  const resumed = await open(t, ...flags, '--resume', image)
  assert.equal(await resumed.ok('read_file', { path: 'notes' }), 'new\n')
  process.kill(resumed.transport.pid, 'SIGTERM')
  await eventually(() => assert.match(resumed.log, /kept for review: see 'bellglass diff mcp-review'/))
  bellglass('apply', 'mcp-review')
  assert.equal(fs.readFileSync(`${workspace}/notes`, 'utf8'), 'new\n')
  bellglass('rm', 'mcp-review')
})
