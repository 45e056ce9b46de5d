// How the sandbox begins and ends.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import fs from 'node:fs'
import net from 'node:net'
import { test } from 'node:test'

import { bellglass, connect, eventually, listed, newWorkspace } from './mcp-client.mjs'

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

test('a review outlasts a reset and a killed server, and only the person applies it', async (t) => {
  const workspace = newWorkspace({ notes: 'old\n' })
  const flags = ['--name', 'mcp-review', '--workspace', workspace, '--review']
  const s = await open(t, ...flags, image)
  assert.match(await s.ok('diff'), /no changes/)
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
