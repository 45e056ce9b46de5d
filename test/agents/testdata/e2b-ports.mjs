// A server inside a sandbox, reached through getHost and through the SDK's headers.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { request } from 'node:http'
import { text } from 'node:stream/consumers'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { Sandbox } from 'e2b'
import { eventually, key, url } from './e2b-common.mjs'

const server = `
const server = require('http').createServer((request, answer) => {
  if (request.url == '/echo') return request.pipe(answer)
  if (request.url == '/much') return answer.setHeader('Connection', 'close').end(Buffer.alloc(8 << 20, 'x'))
  if (request.url == '/away') return answer.writeHead(307, { Location: 'http://127.0.0.1:1/' }).end()
  answer.writeEarlyHints({ link: '</a.css>; rel=preload' })
  answer.setHeader('Set-Cookie', 'a=b; Domain=localhost; Path=/')
  answer.setHeader('Location', 'http://' + request.headers.host + '/next')
  answer.end(JSON.stringify(request.headers))
}).on('upgrade', (request, socket) => {
  const accept = require('crypto').createHash('sha1').update(request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11').digest('base64')
  socket.write('HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\nSec-WebSocket-Accept: ' + accept + '\\r\\n\\r\\n')
  socket.pipe(socket)
}).listen(3000, '127.0.0.1')`

// Browsers and curl send every name below localhost to loopback. Not every resolver does.
const open = (host, path, headers) => request(url + path, { headers: { host, ...headers }, method: path === '/echo' ? 'POST' : 'GET' })
async function get(host, headers = {}, path = '/', body = undefined) {
  const [answer] = await once(open(host, path, headers).end(body), 'response')
  return { status: answer.statusCode, headers: answer.headers, body: await text(answer) }
}

async function serving(options) {
  const sandbox = await Sandbox.create(options)
  await sandbox.files.write('server.js', server)
  await (await sandbox.commands.run('node server.js', { background: true })).disconnect()
  await eventually(async () => assert.equal((await get(sandbox.getHost(3000), { 'X-API-Key': key })).status, 200))
  return sandbox
}

const [sandbox, closed] = await Promise.all([serving(), serving({ network: { allowPublicTraffic: false, maskRequestHost: 'app.test:${PORT}' } })])
const host = sandbox.getHost(3000)
const token = { 'E2B-Traffic-Access-Token': sandbox.trafficAccessToken }
const routed = { 'E2b-Sandbox-Id': sandbox.sandboxId, 'E2b-Sandbox-Port': '3000' }

test('the workload sees no key and no token, but its own headers', async () => {
  const answer = await get(host, { ...token, 'X-API-Key': key, Authorization: `Bearer ${key}`, 'X-Access-Token': 'its own', Origin: `http://${host}`, Referer: `http://${host}/page` })
  const seen = JSON.parse(answer.body)
  assert.deepEqual(seen, { host: 'localhost:3000', 'x-access-token': 'its own', origin: 'http://localhost:3000', referer: 'http://localhost:3000/page' })
  assert.deepEqual([answer.headers.location, answer.headers['set-cookie']], [`http://${host}/next`, ['a=b; Path=/']])
})

test("a page runs on its own origin, and not on the server's", async () => {
  assert.equal((await get(host)).headers['content-security-policy'], undefined)
  const answer = await get('localhost', { ...routed, ...token })
  assert.equal(answer.status, 200)
  assert.match(answer.headers['content-security-policy'], /sandbox/)
})

test("a port opens only to its own sandbox's tokens and pages", async () => {
  const status = async (...args) => (await get(...args)).status
  assert.equal(await status('localhost', routed), 401)
  assert.equal(await status('localhost', { ...routed, 'E2B-Traffic-Access-Token': closed.trafficAccessToken }), 401)
  assert.equal(await status(`3000-${sandbox.sandboxId}.${closed.sandboxDomain}`), 401)
  assert.equal(await status(sandbox.getHost(49999), {}, '/contexts'), 401)
  assert.equal(await status(host, { Origin: `http://${sandbox.getHost(5173)}` }), 200)
  assert.equal(await status(host, { Origin: `http://${closed.getHost(3000)}` }), 403)
  assert.equal(await status(closed.getHost(3000)), 401)
  const answer = await get(closed.getHost(3000), { 'E2B-Traffic-Access-Token': closed.trafficAccessToken })
  assert.equal(JSON.parse(answer.body).host, 'app.test:3000')
})

test('no redirect leads the key away', async () => {
  assert.equal((await get(host, {}, '/away')).status, 307)
  assert.equal((await get(host, { 'X-API-Key': key }, '/away')).status, 502)
})

test('a port with no server says so', async () => {
  const answer = await get(sandbox.getHost(3001))
  assert.equal(answer.status, 502)
  assert.match(answer.body, /port 3001.*connection refused/)
})

test('bodies pass whole, also to a slow reader', async () => {
  const body = 'abcdefgh'.repeat(1 << 19)
  assert.ok((await get(host, {}, '/echo', body)).body === body)
  const [answer] = await once(open(host, '/much').end(), 'response')
  let size = 0
  for await (const piece of answer) {
    size += piece.length
    await sleep(5)
  }
  assert.equal(size, 8 << 20)
})

test('a WebSocket lasts until a pause, and the server until after it', async () => {
  const upgrade = { Connection: 'Upgrade', Upgrade: 'websocket', 'Sec-WebSocket-Version': '13', 'Sec-WebSocket-Key': 'AAAAAAAAAAAAAAAAAAAAAA==' }
  const [answer, socket] = await once(open(host, '/', upgrade).end(), 'upgrade')
  assert.equal(answer.headers['sec-websocket-accept'], 'ICX+Yqv66kxgM0FcWaLWlFLwTAI=')
  const frame = Buffer.from([0x81, 0x82, 0, 0, 0, 0, 104, 105])
  socket.write(frame)
  assert.deepEqual((await once(socket, 'data'))[0], frame)
  await Promise.all([once(socket, 'end'), sandbox.pause()])
  socket.destroy()
  assert.equal((await get(host)).status, 502)
  await sandbox.connect()
  assert.equal((await get(host)).status, 200)
})
