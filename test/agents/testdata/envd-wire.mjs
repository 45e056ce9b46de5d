// What E2B's Python SDK sends and the JavaScript one does not, and the limits. The argument names a template.
import assert from 'node:assert/strict'
import { after, describe, test } from 'node:test'
import { gzipSync } from 'node:zlib'

import { create, raw, rpc, sh, stream, until } from './envd-client.mjs'

const sandbox = await create(process.argv[2])
after(() => sandbox.kill())

const filesystem = (method, message) => rpc(sandbox, `filesystem.Filesystem/${method}`, message, { Authorization: `Basic ${btoa('user:')}` })
const start = (line, more, headers) => stream(sandbox, 'process.Process/Start', { process: { cmd: '/bin/sh', args: ['-c', line] }, ...more }, headers)
const next = async (messages) => (await messages.next()).value

describe('the wire', { concurrency: 4 }, () => {
  test('a watcher is polled', async () => {
    await sandbox.files.makeDir('polled/sub')
    const { watcherId } = await filesystem('CreateWatcher', { path: 'polled', recursive: true, includeEntry: true, allowNetworkMounts: true })
    assert.deepEqual(await filesystem('GetWatcherEvents', { watcherId }), { status: 200 })
    await sandbox.files.write('polled/sub/a', 'abc')
    const events = []
    await until(async () => events.push(...((await filesystem('GetWatcherEvents', { watcherId })).events ?? [])) >= 2)
    assert.deepEqual(events.map((e) => [e.type, e.name, e.entry.size]), [['EVENT_TYPE_CREATE', 'sub/a', '3'], ['EVENT_TYPE_WRITE', 'sub/a', '3']])
    assert.deepEqual(await filesystem('RemoveWatcher', { watcherId }), { status: 200 })
    assert.equal((await filesystem('GetWatcherEvents', { watcherId })).code, 'not_found')

    const made = await Promise.all(Array.from({ length: 17 }, () => filesystem('CreateWatcher', { path: 'polled' })))
    assert.deepEqual(made.filter((each) => !each.watcherId).map((each) => each.code), ['resource_exhausted'])
    await Promise.all(made.map((each) => filesystem('RemoveWatcher', each)))
  })

  test('a form as httpx writes it', async () => {
    const part = (name, content) => `--b\r\nContent-Disposition: form-data; name="file"; filename="${name}"\r\nContent-Type: text/plain\r\n\r\n${content}\r\n`
    const send = (query, body) => raw(sandbox, `/files${query}`, { headers: { 'Content-Type': 'multipart/form-data; boundary=b' }, body })
    const written = await (await send('?username=user', `${part('py/back\\\\slash', '1')}${part('/tmp/py/%22é%22', '2')}--b--\r\n`)).json()
    assert.deepEqual(written.map((each) => each.path), ['/home/user/py/back\\slash', '/tmp/py/"é"'])
    assert.equal((await send('?path=py%2Fwith+space', `${part('py/with space', '3')}--b--\r\n`)).status, 200)
    assert.equal((await send('?path=py%2Fwith+space', part('py/with space', 'cut'))).status, 400)
    assert.equal(await sandbox.files.read('py/with space'), '3')
  })

  test('a file object is sent in chunks, with gzip', async () => {
    const headers = { 'Content-Type': 'application/octet-stream', 'Content-Encoding': 'gzip', 'x-metadata-kind': 'text' }
    const send = (bytes) => raw(sandbox, '/files?path=zipped', { headers, body: new Blob([bytes]).stream() })
    assert.deepEqual(await (await send(gzipSync('whole'))).json(), [{ name: 'zipped', type: 'file', path: '/home/user/zipped', metadata: { kind: 'text' } }])
    assert.equal((await send(gzipSync('cut short').subarray(0, -4))).status, 400)
    assert.equal(await sandbox.files.read('zipped'), 'whole')
  })

  test('pings, a tag, and SIGTERM', async () => {
    const messages = start('trap "exit 7" TERM; echo ready; read line', { tag: 'mine' }, { 'Keepalive-Ping-Interval': '1' })
    assert.ok((await next(messages)).event.start.pid > 1)
    const seen = {}
    while (!seen.keepalive || !seen.data) Object.assign(seen, (await next(messages)).event)
    assert.equal((await rpc(sandbox, 'process.Process/SendSignal', { process: { tag: 'mine' }, signal: 'SIGNAL_SIGTERM' })).status, 200)
    for await (const { event } of messages) Object.assign(seen, event)
    assert.deepEqual(seen.end, { exitCode: 7, exited: true, status: 'exit status 7', error: 'exit status 7' })
  })

  // Python reads a background command's output only once it waits for it.
  test('a reader that pauses holds the command up, and loses nothing', async () => {
    const messages = start('i=0; until [ -e /tmp/enough ]; do dd if=/dev/zero bs=64K count=4 status=none; i=$((i+1)); echo $i >> /tmp/rounds; done')
    await next(messages)
    // It would go on for ever if all that it writes were taken.
    await sh(sandbox, 'cd /tmp; until n=$(cat rounds); sleep 1; [ "$n" ] && [ "$n" = "$(cat rounds)" ]; do :; done; touch enough', { timeoutMs: 180_000 })
    let received = 0
    for await (const { event } of messages) received += Buffer.byteLength(event?.data?.stdout ?? '', 'base64')
    assert.equal(received, Number(await sh(sandbox, 'tail -1 /tmp/rounds')) * (256 << 10))
  })

  test('what is not served says so', async () => {
    assert.equal((await rpc(sandbox, 'process.Process/StreamInput', {})).code, 'unimplemented')
    assert.match((await rpc(sandbox, 'process.Process/List', {}, { 'Content-Type': 'application/proto' })).message, /only the JSON form/)
    assert.equal((await rpc(sandbox, 'process.Process/SendSignal', { process: { pid: 1 }, signal: 'SIGNAL_OTHER' })).code, 'invalid_argument')
    const helper = await next(stream(sandbox, 'process.Process/Start', { process: { cmd: '/.bellglass/bellglass-init', args: ['tend'] } }))
    assert.match(helper.error.message, /is not a command/)
  })

  test('a listing past the limit is refused', async () => {
    const deep = '/tmp/many' + `/${'d'.repeat(250)}`.repeat(15)
    await sh(sandbox, `mkdir -p ${deep} && cd ${deep} && for i in {1..2300}; do : > $i; done`)
    assert.equal((await sandbox.files.list('/tmp/many', { depth: 15 })).length, 15)
    await assert.rejects(sandbox.files.list('/tmp/many', { depth: 16 }), /at most 10000 entries and 8 MiB/)
  })
})
